"""Login, permissions and TLS."""

import subprocess

import pytest

import tandem
from support import PATIENCE

TOKEN = "a-token-of-sufficient-length"


@pytest.fixture
def keys(tmp_path):
    """Returns a folder with a self-signed certificate and a key for each end."""
    for name in "broker", "client":
        subprocess.run([
            "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
            "-nodes", "-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{name}",
            "-keyout", f"{name}.key", "-out", f"{name}.pem",
        ], cwd=tmp_path, check=True, capture_output=True)
    return tmp_path


def test_a_token_names_a_user_whose_permissions_apply(start_broker, tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    (tmp_path / "broker.yaml").write_text(
        f"users:\n  - name: ada\n    token-file: {tmp_path}/token\n"
        "    publish: ['mine/#']\n    subscribe: ['mine/#']\n"
    )
    address = start_broker("--config", tmp_path / "broker.yaml").address
    with pytest.raises(tandem.DeniedError):
        tandem.connect(address, token="another-token-that-is-as-long")
    with tandem.connect(address, token=TOKEN) as client:
        sub = client.subscribe("mine/#")
        with pytest.raises(tandem.DeniedError):
            client.publish("theirs", b"")
        client.publish("mine/1", b"")
        assert sub.receive(PATIENCE).sender == "ada"


@pytest.mark.parametrize("encoding, newline", [("ascii", "\n"), ("utf-8-sig", "\r\n"),
                                               ("utf-16", "\r\n")])
def test_mutual_tls_with_files_as_people_save_them(start_broker, keys, encoding, newline):
    address = start_broker(
        "--tls-cert", keys / "broker.pem", "--tls-key", keys / "broker.key",
        "--tls-client-ca", keys / "client.pem",
    ).address
    files = {"ca": "broker.pem", "cert": "client.pem", "key": "client.key"}
    for part, name in files.items():
        (keys / part).write_text((keys / name).read_text(), encoding, newline=newline)
    tls = tandem.TLS(server_name="broker", **{part: keys / part for part in files})
    with tandem.connect(address, tls=tls) as client:
        sub = client.subscribe("t")
        client.publish("t", b"secret")
        assert sub.receive(PATIENCE).payload == b"secret"


def test_a_broker_that_is_not_trusted_is_refused(start_broker, keys):
    broker = start_broker("--tls-cert", keys / "broker.pem", "--tls-key", keys / "broker.key")
    for tls in True, tandem.TLS(), tandem.TLS(ca=keys / "client.pem", server_name="broker"):
        with pytest.raises(tandem.DeniedError, match="certificate"):
            tandem.connect(broker.address, tls=tls, timeout=PATIENCE)


def test_unusable_files_are_named(broker, keys):
    for cause, tls in {
        "missing.pem": tandem.TLS(ca=keys / "missing.pem"),
        "client.key holds no PEM certificate": tandem.TLS(ca=keys / "client.key"),
        "together": tandem.TLS(cert=keys / "client.pem"),
        "does not match": tandem.TLS(cert=keys / "client.pem", key=keys / "broker.key"),
    }.items():
        with pytest.raises(tandem.InvalidError, match=cause):
            tandem.connect(broker.address, tls=tls)
