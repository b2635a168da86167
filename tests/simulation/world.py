"""Crawls, their workflows and their workers, and the moves that they make when nothing goes wrong."""

import contextlib
import itertools
import math
import pickle
from collections import Counter

from duracrawl.checkpoint.step import checkpoint
from duracrawl.crawls import cleaning, control, creation
from duracrawl.crawls.planning import plan
from duracrawl.frontier import events
from duracrawl.frontier.ledger import Ledger
from duracrawl.model.errors import InvalidInput
from duracrawl.model.messages import BatchOutput, HostRelease, PlanInput
from duracrawl.model.settings import CrawlSettings
from duracrawl.store.batch_files import Manifest, read_batch_file
from duracrawl.store.row_locks import lock_crawl
from tests.simulation.fetching import Fetch, Servers
from tests.simulation.machine import START, Clock, MemorySegments, database, dice
from tests.simulation.promises import Promises, require
from tests.simulation.workflows import CrawlRun

_MAX_SITES = 8
_PROMPT_TIMERS = 3


class World:
    def __init__(self, web, queue=None, carries=0):
        """`carries` is the share of checkpoints whose activity is willing to carry on."""
        self.carries = carries
        Clock.now = START
        database().connection.deserialize(database().empty)
        self.web, self.queue = web, queue
        self.servers, self.segments = Servers(self.web), MemorySegments()
        self.promises = Promises(self.servers, self.segments)
        self.crawls = {}
        self.strays = []  # Fetches that no workflow waits for any more.
        self.sent = []  # Every checkpoint's request. Any of them may have a twin that is still under way.
        self.faults, self.prone_to = Counter(), []
        self.retried_after = None
        self.moves = []
        self._epochs = self._timers_in_a_row = 0

    def freeze(self):
        return pickle.dumps(self), Clock.now, database().connection.serialize()

    @staticmethod
    def thaw(frozen):
        pickled, Clock.now, rows = frozen
        database().connection.deserialize(rows)
        world = pickle.loads(pickled)
        world.promises.look()
        return world

    @property
    def sites(self):
        return [site for crawl in self.crawls.values() for site in crawl.sites.values()]

    def log(self, text):
        self.moves.append(f"{Clock.now - START:9.2f}  {text}")

    def new_epoch(self):
        self._epochs += 1
        return f"e{self._epochs}"

    def possible_moves(self):
        """Each is a method and its arguments. With none, nothing more will ever happen by itself."""
        moves = [(self.plan, crawl) for crawl in self.crawls.values() if crawl.is_due]
        for site in self.sites:
            moves += [(self.checkpoint, site)] if site.is_due else []
            moves += [(self.fetch, site, fetch) for fetch in site.fetches if fetch.is_due]
            moves += [(self.parse, site, output) for output in site.parsing]
        if not moves and self._next_timer() < math.inf:
            moves.append((self.wait,))
        return moves + [(self.fetch_astray, fetch) for fetch in self.strays if fetch.is_due]

    def start_crawl(self, seeds, settings):
        crawl_id = f"c{len(self.crawls) + 1}"
        self.log(f"start {crawl_id} {seeds} {settings}")
        with database().write() as session:
            creation.create(session, seeds, CrawlSettings(**settings), crawl_id=crawl_id)
        self.crawls[crawl_id] = CrawlRun(crawl_id)
        self.promises.started(crawl_id, seeds, settings)
        self.promises.check()

    def plan(self, crawl):
        self.log(f"plan {crawl}")
        reply = plan(database(), PlanInput(crawl_id=crawl.id, running=list(crawl.sites), now=Clock.now), _MAX_SITES)
        self.moves[-1] += f": {reply.progress.state}, start {reply.start}, wake {reply.wake}, dismiss {reply.dismiss}"
        crawl.receive(reply, self.new_epoch)
        if reply.ended and not crawl.sites:
            cleaning.close(database(), self.segments, self.queue, crawl.id)
        self.promises.check()

    def checkpoint(self, site):
        request = site.request(may_carry=dice.random() < self.carries)
        reply, crawl = self.send(request), self.crawls[site.crawl_id]
        if reply.stale:
            for fetch in site.fetches:
                fetch.is_stopped = True
            self.abandon(site)
            return
        crawl.is_woken |= reply.wake_crawl and not reply.is_carried
        has_ended = site.receive(request, reply, [Fetch(batch, self._manifest(batch)) for batch in reply.batches])
        if has_ended and (reply.done or site.is_leaving):
            crawl.site_ended(site.key)
        elif has_ended:
            site.is_history_full = False
            site.begin(self.new_epoch())

    def send(self, request):
        released, finished = ([each.batch_id for each in part] for part in (request.releases, request.finished))
        name = f"{request.crawl_id}/{request.site} {request.epoch}.{request.sequence}.{request.step}"
        self.log(f"checkpoint {name}, release {released}, commit {finished}")
        if request not in self.sent:
            self.sent.append(request)
        with self.promises.watching(request):
            reply = checkpoint(database(), self.segments, self.queue, request)
            leased = [f"{batch.id} ({batch.label})" for batch in reply.batches]
            facts = [
                name for name in ("stale", "done", "stop_fetching", "wake_crawl", "is_carried") if getattr(reply, name)
            ]
            self.moves[-1] += f": lease {leased}, wake in {reply.wake_in and round(reply.wake_in, 2)} {' '.join(facts)}"
        self.promises.replied(request, reply)
        return reply

    def abandon(self, site):
        """The site's workflow starts afresh, and its fetches run on unheard."""
        self.strays += site.fetches
        site.begin(self.new_epoch())

    def fetch(self, site, fetch):
        never_began = not site.carrying and fetch.is_stopped and not fetch.results and dice.random() < 0.5
        self._request_some(fetch, "fetch")
        if fetch.is_over:
            site.fetches.remove(fetch)
            self.promises.fetch_ended(fetch.batch.id)
            if never_began:
                site.releases.append(HostRelease(batch_id=fetch.batch.id))
                site.finished.append(BatchOutput(batch_id=fetch.batch.id))
            else:
                site.releases.append((output := fetch.store(self.segments)).release)
                is_left_to_parse = dice.random() < (0.2 * (not site.fetches) if site.carrying else 0.5)
                (site.parsing if is_left_to_parse else site.finished).append(output)
                if site.carrying and is_left_to_parse:  # The activity ends, and the workflow goes on with its batch.
                    site.carrying = site.unanswered = None
                    self.crawls[site.crawl_id].is_woken |= site.owes_a_wake

    def fetch_astray(self, fetch):
        self._request_some(fetch, "stray fetch")
        if fetch.is_over:
            self.strays.remove(fetch)
            fetch.store(self.segments)

    def parse(self, site, output):
        self.log(f"parse {output.batch_id}")
        site.parsing.remove(output)
        site.finished.append(output)

    def wait(self):
        # Timers may fire late. Those of a site that looks again each second do, because every look costs a checkpoint.
        self._timers_in_a_row += 1
        is_fetching = any(site.fetches for site in self.sites)
        Clock.now = self._next_timer() + (0 if is_fetching else max(self._timers_in_a_row - _PROMPT_TIMERS, 0))
        self.log("wait")

    def command(self, crawl_id, change, *arguments):
        self.log(f"{change.__name__} {crawl_id} {' '.join(map(str, arguments))}")
        with contextlib.suppress(InvalidInput), database().write() as session:
            change(Ledger(session, crawl := lock_crawl(session, crawl_id)), *arguments)
            events.publish(session, crawl)
            self.crawls[crawl_id].is_woken = True
            if change is control.update:
                self.promises.updated(crawl_id, *arguments)
        self.promises.check()

    def _request_some(self, fetch, name):
        self._timers_in_a_row, before = 0, len(fetch.results)
        fetch.request(self.servers, dice.choice((1, 99)))
        answers = [f"{result.url} {result.status}" for result in fetch.results[before:]]
        self.log(f"{name} {fetch.batch.id}: {answers}{', ends' if fetch.is_over else ''}")

    def _manifest(self, batch):
        require(batch.manifest in self.segments.files, "a leased batch has its manifest", batch)
        return read_batch_file(self.segments, batch.manifest, Manifest)

    def _next_timer(self):
        fetches = (fetch.next_request_at for site in self.sites for fetch in site.fetches)
        return min(itertools.chain((run.wake_at for run in (*self.crawls.values(), *self.sites)), fetches))
