"""Plays a host and a name server while a command runs, and prints what reaches them.

Usage: listen.py HOST NAME_SERVER COMMAND...
"""

import socket
import subprocess
import sys
from socketserver import BaseRequestHandler, TCPServer, UDPServer
from threading import Thread

HOST, NAME_SERVER, *COMMAND = sys.argv[1:]


class Stream(BaseRequestHandler):
    def handle(self) -> None:
        print("heard TCP", flush=True)
        self.request.sendall(b"hello")


class Datagram(BaseRequestHandler):
    def handle(self) -> None:
        print("heard UDP", flush=True)
        self.request[1].sendto(b"hello", self.client_address)


class Lookup(BaseRequestHandler):
    def handle(self) -> None:
        print("heard a lookup", flush=True)
        query, server = self.request
        # One question, and one A record for its name.
        header = query[:2] + bytes.fromhex("8180 0001 0001 0000 0000")
        record = bytes.fromhex("c00c 0001 0001 0000003c 0004") + socket.inet_aton(HOST)
        server.sendto(header + query[12:] + record, self.client_address)


for server in TCPServer((HOST, 7000), Stream), UDPServer((HOST, 7000), Datagram), UDPServer((NAME_SERVER, 53), Lookup):
    Thread(target=server.serve_forever, daemon=True).start()
sys.exit(subprocess.call(COMMAND))
