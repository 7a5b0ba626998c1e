"""A sandbox's keys and kubeconfigs. Nothing in them is shared with another sandbox."""

import base64
import json
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from tally_controller.sandbox.plan import API_SERVICE_ADDRESS, NODE_ADDRESS, Layout, Plan

_AUTHORITY = "tallyflow-sandbox-authority"
_HOST_NAMES = (
    "localhost",
    "kubernetes",
    "kubernetes.default",
    "kubernetes.default.svc",
    "kubernetes.default.svc.cluster.local",
)


def write_credentials(layout: Layout, plan: Plan) -> None:
    """One certificate serves the API server and the node. The authority's key is never stored."""
    authority_key, key, signing_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(3))
    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    authority = (
        _certificate(_AUTHORITY, authority_key)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_certificates, critical=True)
    )
    addresses = [x509.IPAddress(ip_address(ip)) for ip in ("127.0.0.1", NODE_ADDRESS, API_SERVICE_ADDRESS)]
    uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    certificate = (
        _certificate("tallyflow-sandbox", key)
        .add_extension(x509.SubjectAlternativeName([*addresses, *map(x509.DNSName, _HOST_NAMES)]), False)
        .add_extension(x509.ExtendedKeyUsage(uses), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()), False)
    )
    pem = serialization.Encoding.PEM
    for path, unsigned in ((layout.authority, authority), (layout.certificate, certificate)):
        path.write_bytes(unsigned.sign(authority_key, hashes.SHA256()).public_bytes(pem))
    for path, secret in ((layout.key, key), (layout.signing_key, signing_key)):
        plain = serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        path.write_bytes(secret.private_bytes(pem, *plain))
    layout.tokens.write_text(f"{plan.token},admin,admin,system:masters\n")
    write_kubeconfig(layout.kubeconfig, layout, plan, plan.token, "default")


def write_kubeconfig(path: Path, layout: Layout, plan: Plan, token: str, namespace: str) -> None:
    name = f"tally-sandbox-{plan.node}"
    cluster = {
        "server": plan.server,
        "certificate-authority-data": base64.b64encode(layout.authority.read_bytes()).decode(),
    }
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": {"token": token}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}],
        "current-context": name,
    }
    path.touch(mode=0o600)
    path.write_text(json.dumps(config, indent=2))


def _certificate(subject: str, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder(
            issuer_name=x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, _AUTHORITY)]),
            subject_name=x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, subject)]),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
        )
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=365))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )
