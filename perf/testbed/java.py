"""Java programs on Debian's ActiveMQ libraries, and key stores for them."""

import atexit
import functools
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .process import must_run
from .world import World

JARS = [
    f"/usr/share/java/{name}.jar"
    for name in (
        "activemq-broker",
        "activemq-client",
        "activemq-kahadb-store",
        "activemq-openwire-legacy",
        "activemq-protobuf",
        "activemq-stomp",
        "commons-logging",
        "geronimo-j2ee-management-1.1-spec",
        "geronimo-jms_1.1_spec",
        "hawtbuf",
        "jackson-annotations",
        "jackson-core",
        "jackson-databind",
        "slf4j-api",
        "slf4j-simple",
        *(f"spring3-{part}" for part in ("aop", "beans", "context", "core", "jms", "transaction")),
    )
]
QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
QUICK_TOOL = [f"-J{option}" for option in QUICK_START]
# Otherwise ActiveMQ asks DNS for the host's name, and binds a port on every address, to make ids.
STAY_LOCAL = (
    "-Djdk.net.hosts.file=/etc/hosts",
    "-Dactivemq.idgenerator.hostname=localhost",
    "-Dactivemq.idgenerator.localport=1",
)
STORE_PASSWORD = "testbed"


@functools.cache
def compile_folder(folder: Path) -> Path:
    """Into a folder of this process's own, so that it cannot rewrite classes that another runs."""
    classes = Path(tempfile.mkdtemp(prefix="trunkline-classes-"))
    atexit.register(shutil.rmtree, classes)
    must_run("javac", *QUICK_TOOL, "-cp", ":".join(JARS), "-d", classes, *folder.glob("*.java"))
    return classes


def java_command(source: Path, *options: str) -> list[str]:
    """Runs the class in `source`. Its folder is compiled on first use."""
    path = ":".join([str(compile_folder(source.parent)), *JARS])
    return ["java", *STAY_LOCAL, *options, "-cp", path, source.stem]


@dataclass(frozen=True)
class JavaStores:
    """Both are PKCS12."""

    key_store: Path
    trust_store: Path
    password: str = STORE_PASSWORD


def java_stores(world: World, files: dict[str, Path]) -> JavaStores:
    """Converts what `World.credentials` returns."""
    key_store = world.dir / f"keys-{next(world.serials)}.p12"
    identity = ["-in", files["tls_cert"], "-inkey", files["tls_key"]]
    secret = ["-passout", f"pass:{STORE_PASSWORD}"]
    must_run("openssl", "pkcs12", "-export", *identity, *secret, "-out", key_store)
    trust_store = files["tls_ca"].with_suffix(".p12")
    if not trust_store.exists():
        store = ["-keystore", trust_store, "-storepass", STORE_PASSWORD]
        authority = ["-noprompt", "-file", files["tls_ca"]]
        must_run("keytool", *QUICK_TOOL, "-importcert", *authority, *store)
    return JavaStores(key_store, trust_store)
