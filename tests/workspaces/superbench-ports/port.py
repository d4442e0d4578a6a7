"""SuperBench's port on Debian's ROCm, with the recipes of AMD's releases and without PyTorch."""

import os
from dataclasses import replace

from frameworks.superbench import ENTRY, image, port

image.DATA["packages"] |= {"all": ["git", "python3-pip", "unzip"], "debian": ["libomp-dev"]}
image.DATA["pip"] = []


def layer(job):
    version = os.environ.get("RECIPE")
    return image.layer(job, image.tools(version) if version else {})


def wheels(job):
    url = os.environ.get("WHEEL")
    return {"superbench-torch.whl": job.download(url)} if url else {}


image._wheels = wheels
PORT = replace(port.PORT, id="trial", image=layer, options=ENTRY.options)
