"""Functions reach what `allow` lists, by HTTP, by TCP and in folders, and nothing else."""

from urllib.parse import quote

from harness import Job, Weir, bare, expect
from servers import HOST, PAGES, Lines, Pages, Server, serving


def redirect(server: Server, location: str) -> str:
    return f"http://{server.address}/redirect?{quote(location, safe='')}"


def http(weir: Weir) -> None:
    with serving(Pages) as server, serving(Pages) as other, serving(Pages) as unlisted:
        job, site, allow = Job(), f"http://{server.address}", {"http": [server.address, other.address]}
        pages = {
            **{site + path: text for path, text in PAGES.items()},
            f"{site}/chunked": "aéb",
            f"{site}/echo?a=1&b=%C3%A9": "a=1&b=%C3%A9",
            redirect(server, "/text"): PAGES["/text"],
            redirect(server, redirect(other, "echo?far")): "far",
        }
        fetch = {"function": "m.fetch", "allow": allow}
        job.step("got", job.values("string", [f"{site}/missing", *pages]), ["errors"], map=fetch)
        bodies = ["", *PAGES.values()]
        posts = [{"url": f"{site}/missing", "body": "x"}, *({"url": f"{site}/echo", "body": body} for body in bodies)]
        source = job.source(posts, {"url": "string", "body": "string"})
        job.step("posted", source, ["errors"], map={"function": "m.post", "allow": allow})
        forbidden = f"http://{unlisted.address}/text"
        for step, url in [("refused", forbidden), ("misled", redirect(server, forbidden))]:
            source = job.values("string", [url, f"{site}/echo?after"])
            job.step(step, source, ["errors"], map=fetch)
        run = weir.run(job)

    run.gave("got", bare(pages.values()))
    run.rejected("got", ["status 404"])
    run.gave("posted", bare(f"yes {body}" for body in bodies))
    run.rejected("posted", ["status 404"])
    for step in ["refused", "misled"]:
        run.gave(step, bare(["after"]))
        run.rejected(step, [f"{unlisted.address}, which is not under `http` in its `allow`"])
    expect(unlisted.connections == 0, "a port that is not listed was reached")


def ask(host: str, port: int, listed: str) -> dict[str, object]:
    return {"function": "m.ask", "config": {"host": host, "port": port}, "allow": {"tcp": [listed]}}


def tcp(weir: Weir) -> None:
    job, questions = Job(), ["hello", "", "grüß \U0001f30a", "aé日" * 30_000, "bye"]
    with serving(Lines) as server:
        source = job.values("string", questions)
        job.step("by-address", source, map=ask(HOST, server.port, server.address))
        job.step("by-name", source, map=ask("localhost", server.port, f"localhost:{server.port}"))
        run = weir.run(job)
    for step in ["by-address", "by-name"]:
        run.gave(step, bare(f"{number} {question}" for number, question in enumerate(questions)))


def unlisted_tcp_port(weir: Weir) -> None:
    job = Job()
    with serving(Lines) as listed, serving(Lines) as unlisted:
        job.step("asked", job.values("string", ["hello"]), map=ask(HOST, unlisted.port, listed.address))
        weir.run(job, status=1).said("`allow`")
    expect(unlisted.connections == 0, "a port that is not listed was reached")


def folders(weir: Weir) -> None:
    job, shelf = Job(), weir.folder / "shelf"
    texts = {"data/text.txt": PAGES["/text"], "data/empty": "", "data/inner/große.txt": PAGES["/large"]}
    texts[f"{shelf}/book.txt"] = "by its absolute path"
    job.files = {**texts, "unlisted.txt": "not for functions"}
    unreadable = ["data/missing", "unlisted.txt", "data/../unlisted.txt", str(weir.folder / "unlisted.txt")]
    contents = {"function": "m.contents", "allow": {"read": ["data", str(shelf)]}}
    job.step("read", job.values("string", [*unreadable, *texts]), ["errors"], map=contents)

    run = weir.run(job)
    run.gave("read", bare(texts.values()))
    run.rejected("read", [""] * len(unreadable))


CASES = [http, tcp, unlisted_tcp_port, folders]
