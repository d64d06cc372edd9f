from ._version import __version__ as __version__
from .bundles.bundle import Bundle as Bundle
from .bundles.registry import load_bundle as load_bundle
from .signals.channels import find_channels as find_channels
from .staging.result import Staging as Staging
from .staging.scoring import stage as stage
from .io.hypnogram import read_hypnogram as read_hypnogram
