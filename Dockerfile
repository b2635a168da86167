FROM python:3.13.13-slim-bookworm AS build
COPY . /source
RUN python -m venv /opt/duracrawl \
    && /opt/duracrawl/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[all]"

FROM python:3.13.13-slim-bookworm
COPY --from=build /opt/duracrawl /opt/duracrawl
# --build-arg BROWSER=chromium lets workers render.
ARG BROWSER=
RUN [ -z "$BROWSER" ] || { apt-get update && apt-get install -y --no-install-recommends "$BROWSER" && rm -r /var/lib/apt/lists; }
RUN useradd --uid 10001 --create-home crawler && install -d -o crawler -m 700 /segments
USER 10001
WORKDIR /home/crawler
ENV PATH=/opt/duracrawl/bin:$PATH
ENTRYPOINT ["crawl"]
CMD ["worker"]
