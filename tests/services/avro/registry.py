"""A small schema registry on loopback, with the routes that Confluent's client and Weir use.

Apache Avro's own library judges each new version: it must be valid, and able to read the one before.
"""

import base64
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote, urlsplit

import avro.errors
import avro.schema
from avro.compatibility import ReaderWriterCompatibilityChecker

Json = dict[str, Any]
Answer = tuple[int, Any]

LOGIN = "weir:open/sesame"


def problem(code: int, message: str) -> Answer:
    return int(str(code)[:3]), {"error_code": code, "message": message}


class Registry:
    def __init__(self) -> None:
        self.schemas: list[Json] = []
        self.subjects: dict[str, list[int]] = {}
        self.is_down = False
        self.lock = threading.Lock()

    def serve(self, tls: ssl.SSLContext | None) -> str:
        """Listens on a free port, and gives the URL. With TLS it also asks for the login."""
        registry = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                path = [unquote(part) for part in urlsplit(self.path).path.split("/")[1:]]
                if tls and self.headers.get("Authorization") != "Basic " + base64.b64encode(LOGIN.encode()).decode():
                    status, answer = problem(401, "Unauthorized")
                elif body and self.headers["Content-Type"] != "application/vnd.schemaregistry.v1+json":
                    status, answer = problem(415, "Unsupported Media Type")
                else:
                    with registry.lock:
                        status, answer = registry.answer(self.command, path, json.loads(body or "{}"))
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

            do_POST = do_GET

            def log_message(self, format: str, *args: Any) -> None:
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"

    def answer(self, method: str, path: list[str], body: Json) -> Answer:
        if self.is_down:
            return problem(50001, "Error in the backend data store")
        schema = {"schema": body.get("schema"), "references": body.get("references") or []}
        match method, path:
            case "GET", ["subjects"]:
                return 200, list(self.subjects)
            case "GET", ["schemas", "ids", number]:
                is_known = 0 < int(number) <= len(self.schemas)
                return (200, self.schemas[int(number) - 1]) if is_known else problem(40403, "Schema not found")
            case "POST", ["subjects", subject, "versions"]:
                return self.register(subject, schema)
            case _, ["subjects", subject, *_] | ["compatibility", "subjects", subject, *_] if (
                subject not in self.subjects
            ):
                return problem(40401, f"Subject '{subject}' not found.")
            case "GET", ["subjects", subject, "versions", version]:
                return self.version(subject, len(self.subjects[subject]) if version == "latest" else int(version))
            case "POST", ["subjects", subject]:
                found = self.find(subject, schema)
                return self.version(subject, found) if found else problem(40403, "Schema not found")
            case "POST", ["compatibility", "subjects", subject, "versions", "latest"]:
                objections = self.objections(subject, schema)
                return 200, {"is_compatible": not objections, "messages": objections}
        return problem(404, "HTTP 404 Not Found")

    def find(self, subject: str, schema: Json) -> int | None:
        versions = enumerate(self.subjects.get(subject, []), 1)
        return next((version for version, number in versions if self.schemas[number - 1] == schema), None)

    def version(self, subject: str, version: int) -> Answer:
        if not 0 < version <= len(self.subjects[subject]):
            return problem(40402, f"Version {version} not found.")
        number = self.subjects[subject][version - 1]
        return 200, {"subject": subject, "version": version, "id": number, **self.schemas[number - 1]}

    def objections(self, subject: str, schema: Json) -> list[str]:
        # The library cannot follow references.
        if schema["references"]:
            return []
        reader = avro.schema.parse(schema["schema"])
        if subject not in self.subjects:
            return []
        writer = avro.schema.parse(self.schemas[self.subjects[subject][-1] - 1]["schema"])
        checker = ReaderWriterCompatibilityChecker()  # type: ignore[no-untyped-call]
        return sorted(checker.get_compatibility(reader, writer).messages)

    def register(self, subject: str, schema: Json) -> Answer:
        if not self.find(subject, schema):
            try:
                objections = self.objections(subject, schema)
            except avro.errors.AvroException as error:
                return problem(42201, f"Invalid schema: {error}")
            if objections:
                return problem(409, f"Schema being registered is incompatible with an earlier schema: {objections}")
            if schema not in self.schemas:
                self.schemas.append(schema)
            self.subjects.setdefault(subject, []).append(self.schemas.index(schema) + 1)
        return 200, {"id": self.schemas.index(schema) + 1}
