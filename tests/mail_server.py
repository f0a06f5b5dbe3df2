"""A real SMTP server on loopback. Import the `smtp_server` fixture into the test module."""

import socket
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller


class Mailbox:
    """An aiosmtpd handler. Django's `send_mail` returns only after the message is appended."""

    def __init__(self):
        self.messages = []  # of `email.message.EmailMessage`; `.get_content()` is the body
        self.rejected_addresses = set()  # recipients that get a temporary failure

    def get_messages_to(self, address):
        return [message for message in self.messages if address in message["X-RcptTo"].split(", ")]

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.rejected_addresses:
            return "450 4.2.1 Mailbox unavailable"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        content = envelope.content.replace(b"\r\n", b"\n")
        message = message_from_bytes(content, policy=policy.default)
        message["X-RcptTo"] = ", ".join(envelope.rcpt_tos)
        self.messages.append(message)
        return "250 OK"


@pytest.fixture
def smtp_server(settings):
    """Send Django's mail to a local SMTP server, and yield its `Mailbox`."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        host, port = probe.getsockname()
    mailbox = Mailbox()
    controller = Controller(mailbox, hostname=host, port=port, server_hostname="localhost")
    controller.start()
    settings.SEND_MAIL = True
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT, settings.EMAIL_TIMEOUT = host, port, 10
    yield mailbox
    controller.stop()
