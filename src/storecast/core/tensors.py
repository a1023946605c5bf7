"""How torch is run: on which device, and on which threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def device_for(gpu: bool) -> torch.device:
    return torch.device("cuda" if gpu and torch.cuda.is_available() else "cpu")


@contextmanager
def one_thread() -> Iterator[None]:
    """Torch's own threads would sum in an order that depends on their number. Ours take fixed blocks."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
