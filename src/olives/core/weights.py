"""Published weights: where they come from, under which licence, and how they are fetched."""

import os
from dataclasses import dataclass
from pathlib import Path

from olives.core.errors import OlivesError, describe, log

FOLDER_VARIABLE = "OLIVES_WEIGHTS"


def kept_by_user(*names: str) -> Path | None:
    """The first of these files that `$OLIVES_WEIGHTS` holds."""
    folder = os.environ.get(FOLDER_VARIABLE)
    return next((Path(folder, name) for name in names if Path(folder, name).is_file()), None) if folder else None


def fetch_url(url: str, hash_prefix: str | None = None) -> Path:
    """A file that is published elsewhere than on the Hub: from `$OLIVES_WEIGHTS`, torch's cache, or its address."""
    import torch

    name = url.rpartition("/")[2]
    path = kept_by_user(name) or Path(torch.hub.get_dir(), "checkpoints", name)
    if not path.is_file():  # torch's own loader would announce the download on standard output
        log.info("Downloading %s", url)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(url, str(path), hash_prefix, progress=False)
        except Exception as error:  # the network's errors, or a wrong hash
            cause = describe(error).splitlines()[0]
            raise OlivesError(f"{path}: could not download these weights ({cause}); copy {url} there") from error
    return path


@dataclass(frozen=True)
class Weights:
    """A model repository on the Hugging Face Hub."""

    repo: str
    licence: str

    def fetch(self, filename: str = "model.safetensors") -> Path:
        """The file from `$OLIVES_WEIGHTS/REPO/`, or from the cache. Only a file in neither is downloaded."""
        if own := kept_by_user(f"{self.repo}/{filename}"):
            return own

        import huggingface_hub as hub

        if isinstance(cached := hub.try_to_load_from_cache(self.repo, filename), str):
            return Path(cached)
        log.info("Downloading %s of %s (%s)", filename, self.repo, self.licence)
        hub.utils.logging.set_verbosity_error()
        try:
            return Path(hub.hf_hub_download(self.repo, filename))
        except Exception as error:  # the client raises its HTTP library's errors as well as its own
            cause = (str(error).strip() or type(error).__name__).splitlines()[0]
            raise OlivesError(
                f"{self.repo}/{filename}: could not download these weights ({cause}). Connect to huggingface.co, "
                f"or copy the file to FOLDER/{self.repo}/{filename} and set {FOLDER_VARIABLE}=FOLDER"
            ) from error
