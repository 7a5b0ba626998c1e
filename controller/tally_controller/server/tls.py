"""The server's certificate: the operator's, read again when it is renewed, or one made for this run."""

import hashlib
import ssl
import tempfile
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

import structlog
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from tally_schema.errors import BadInput

log = structlog.get_logger()


def from_folder(folder: Path) -> ssl.SSLContext:
    """`tls.crt` and `tls.key`, as in a mounted Secret."""
    files = folder / "tls.crt", folder / "tls.key"

    def stamp() -> list[int]:
        return [file.stat().st_mtime_ns for file in files]

    try:
        seen, current = stamp(), _context(*files)
    except OSError as error:
        raise BadInput(f"Cannot use tls.crt and tls.key in {folder} ({error}): check --tls-dir.") from None

    def renew(connection: ssl.SSLObject | ssl.SSLSocket, *_: object) -> None:
        nonlocal seen, current
        try:
            if stamp() != seen:
                seen = stamp()
                current = _context(*files)
                log.info("the certificate was reloaded")
        except OSError as error:
            log.error("the certificate was not reloaded", error=str(error))
        connection.context = current

    listening = current
    listening.sni_callback = renew
    return listening


def self_signed() -> ssl.SSLContext:
    certificate, key = new_certificate()
    fingerprint = hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate.decode())).hexdigest()
    log.warning(
        "using a self-signed certificate: pass --tls-dir for one that clients trust", sha256=fingerprint
    )
    with tempfile.NamedTemporaryFile() as file:  # `ssl` reads only files
        file.write(key + certificate)
        file.flush()
        return _context(Path(file.name), Path(file.name))


def new_certificate() -> tuple[bytes, bytes]:
    """For this machine's loopback, with its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "tallyflow")])
    hosts = [x509.DNSName("localhost"), *(x509.IPAddress(ip_address(ip)) for ip in ("127.0.0.1", "::1"))]
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=365))
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    return certificate.public_bytes(pem), key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)


def _context(certificate: Path, key: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.load_cert_chain(certificate, key, password="")
    return context
