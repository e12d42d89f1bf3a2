"""The round trip over shared memory, with and without Prometheus scraping ten times a second."""

import re
import threading
from http.client import HTTPConnection
from typing import Self

import predictd

from suite.bench import Bench, BenchError, Load
from suite.page import Cell, Figures

HTTP = "http:127.0.0.1:0"
PERIOD_S = 0.1


def listening_on(server: predictd.Server, scheme: str) -> str:
    return str(re.findall(rf"listening on ({scheme}:\S+)", server.log())[0])


class Scraper:
    def __init__(self, server: predictd.Server) -> None:
        self.connection = HTTPConnection(listening_on(server, "http").removeprefix("http:"))
        self.scrapes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.connection.close()

    def scrape(self) -> None:
        self.connection.request("GET", "/metrics")
        if b"predictd_requests_total" not in self.connection.getresponse().read():
            raise BenchError("a scrape brought no metrics")
        self.scrapes += 1

    def scrape_until(self, is_over: threading.Event) -> None:
        while not is_over.wait(PERIOD_S):
            self.scrape()


def scraped(bench: Bench, server: predictd.Server, seconds: float) -> Load:
    is_over = threading.Event()
    with Scraper(server) as scraper:
        thread = threading.Thread(target=scraper.scrape_until, args=[is_over])
        thread.start()
        try:
            load = bench.predictload(server.address, "m0", seconds)
        finally:
            is_over.set()
            thread.join()
    if scraper.scrapes < seconds / PERIOD_S - 1:
        raise BenchError("the scrapes fell behind")
    return load


def compare(bench: Bench, count: int) -> list[Cell]:
    files = {f"m{number}": bench.model("ppo64") for number in range(count)}
    with predictd.serve(files, workers=1, listen=HTTP) as server:
        sides = {
            "alone": lambda seconds: bench.predictload(server.address, "m0", seconds),
            "scraped": lambda seconds: scraped(bench, server, seconds),
        }
        alone, beside = bench.take_turns(sides, 11, 0.4).values()
    return [str(count), alone.p50_us, beside.p50_us, alone.p99_us, beside.p99_us]


def measure(bench: Bench) -> Figures:
    header = ["`ppo64`, µs; models loaded", "p50", "p50, scraped", "p99", "p99, scraped"]
    return Figures(header, [compare(bench, 1), compare(bench, 200)])
