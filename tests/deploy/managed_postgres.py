"""A Postgres as CloudNativePG hands it out: TLS only, a Secret for each role, and one with the CA."""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_HOST = "database-rw"
_START = """
initdb --username=postgres --auth=trust --encoding=UTF8 --no-sync
cd "$PGDATA"
printf '%s\\n' 'local all all trust' 'hostssl all all all scram-sha-256' >pg_hba.conf
install -m 600 /ca/ca.crt server.crt
install -m 600 /ca/ca.key server.key
exec postgres -c 'listen_addresses=*' -c ssl=on -c unix_socket_directories=/tmp
"""


class ManagedPostgres:
    def __init__(self, release, image):
        self._release = release
        release.set_secret("ca", **_self_signed())
        labels = {"app": "database"}
        container = {
            "name": "postgres",
            "image": image,
            "command": ["sh", "-ec", _START],
            "env": [{"name": "PGDATA", "value": "/tmp/data"}, {"name": "PGHOST", "value": "/tmp"}],
            "readinessProbe": {"exec": {"command": ["pg_isready"]}, "periodSeconds": 1, "timeoutSeconds": 10},
            "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
            "volumeMounts": [{"name": "ca", "mountPath": "/ca"}],
        }
        pod = {
            "containers": [container],
            "serviceAccountName": "step",
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": 999,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "volumes": [{"name": "ca", "secret": {"secretName": "ca"}}],
        }
        for resource, spec in (("pods", pod), ("services", {"selector": labels, "ports": [{"port": 5432}]})):
            body = {"metadata": {"name": _HOST, "labels": labels}, "spec": spec}
            release.sandbox.request("POST", f"/api/v1/namespaces/{release.namespace}/{resource}", body)
        release.kubectl("wait", f"pod/{_HOST}", "--for=condition=Ready", "--timeout=240s")
        roles = ("owner", "runner")
        self._sql(
            *(f"CREATE ROLE {role} LOGIN PASSWORD 'first'" for role in roles),
            "CREATE DATABASE app OWNER owner",
        )
        for role in roles:
            self._hand_out(role, "first")

    def rotate(self, role, password):
        """Also ends the role's sessions, which would otherwise go on under the old password."""
        self._sql(
            f"ALTER ROLE {role} PASSWORD '{password}'",
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{role}'",
        )
        self._hand_out(role, password)

    def sessions(self):
        """Tallyflow's, as `ROLE|t` with TLS and `ROLE|f` without."""
        query = "SELECT usename, ssl FROM pg_stat_activity JOIN pg_stat_ssl USING (pid) WHERE datname = 'app'"
        return set(self._sql(query).split())

    def _hand_out(self, role, password):
        self._release.set_secret(
            role, host=_HOST, port="5432", dbname="app", username=role, password=password
        )

    def _sql(self, *statements):
        psql = ["psql", "--username=postgres", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1"]
        return self._release.kubectl(
            "exec", _HOST, "--", *psql, *(f"--command={each}" for each in statements)
        )


def _self_signed():
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, _HOST)])
    now, day = datetime.now(UTC), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(_HOST)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return {"ca.crt": certificate.public_bytes(pem).decode(), "ca.key": private.decode()}
