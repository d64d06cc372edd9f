"""Put a bundle into the package, and its hash into the registry."""

from mne_sleepstage import Bundle
from mne_sleepstage.bundles.registry import DATA


def publish(bundle: Bundle) -> None:
    name, registry = f"{bundle.name}.zip", DATA / "registry.txt"
    bundle.save(DATA / name, overwrite=True)
    lines = [line for line in registry.read_text().splitlines() if line.split()[0] != name]
    registry.write_text("\n".join(sorted([*lines, f"{name} {bundle.sha256}"])) + "\n")
    print(bundle.card())
