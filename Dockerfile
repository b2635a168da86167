FROM python:3.13.13-slim-bookworm AS build
COPY . /source
RUN python -m venv /opt/duracrawl \
    && /opt/duracrawl/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[fleet]"

FROM python:3.13.13-slim-bookworm
COPY --from=build /opt/duracrawl /opt/duracrawl
RUN useradd --uid 10001 --create-home crawler && install -d -o crawler -m 700 /segments
USER 10001
WORKDIR /home/crawler
ENV PATH=/opt/duracrawl/bin:$PATH
ENTRYPOINT ["crawl"]
CMD ["worker"]
