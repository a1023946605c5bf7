"""The pretrained weights, from the Hub or from a folder."""

from functools import lru_cache
from threading import Lock
from typing import Any

from chronos import Chronos2Pipeline
from transformers.utils import logging

from storecast.core.errors import InputError
from storecast.core.tensors import device_for

_loading = Lock()  # auto's backtest asks from several threads


def pipeline(checkpoint: str, gpu: bool) -> Any:
    with _loading:
        return _pipeline(checkpoint, gpu)


@lru_cache(maxsize=1)
def _pipeline(checkpoint: str, gpu: bool) -> Any:
    # The bar of a download stays, but not that of reading the weights, which takes a moment.
    hook = logging.set_tqdm_hook(lambda bar, arguments, keywords: bar(*arguments, **keywords | {"disable": True}))
    try:
        # Neither a pickle nor the checkpoint's own code is run, whatever a saved model names.
        return Chronos2Pipeline.from_pretrained(
            checkpoint, device_map=str(device_for(gpu)), use_safetensors=True, trust_remote_code=False
        )
    except (OSError, ValueError, AssertionError, AttributeError, TypeError) as error:
        raise InputError(
            f"Chronos-2 cannot be loaded from {checkpoint}: {str(error).strip().splitlines()[0][:200]}",
            "With no network, download amazon/chronos-2 elsewhere, and name its folder with --set checkpoint=FOLDER",
        ) from None
    finally:
        logging.set_tqdm_hook(hook)
