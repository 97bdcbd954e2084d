"""Two HAProxy on loopback, as a tunnel of bytes with mutual TLS between them."""

from .process import wait_until_listening
from .world import World


def haproxy_pair(buffer_bytes: int, world: World, target: int) -> int:
    """Returns the port that leads to `target`."""
    near, far = world.free_port(), world.free_port()
    for region, port, to in ("east", far, target), ("west", near, far):
        files = world.credentials(region, "proxy", "--gateway")
        both = world.dir / f"{region}.pem"
        both.write_text(files["tls_cert"].read_text() + files["tls_key"].read_text())
        tls = f"ssl crt {both} ca-file {files['tls_ca']} verify required ssl-min-ver TLSv1.3"
        tls += " ciphersuites TLS_AES_128_GCM_SHA256"  # Trunkline's own choice.
        path = world.dir / f"{region}.cfg"
        path.write_text(
            f"global\n maxconn 100\n tune.bufsize {buffer_bytes}\n"
            "defaults\n mode tcp\n timeout connect 5s\n timeout client 1m\n timeout server 1m\n"
            f"listen tunnel\n bind 127.0.0.1:{port} {tls if port == far else ''}\n"
            f" server next 127.0.0.1:{to} {tls if port == near else ''}\n"
        )
        world.spawn("haproxy", "haproxy", "-db", "-f", path)
        wait_until_listening(port)
    return near
