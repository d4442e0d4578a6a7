"""SuperBench's port on Debian's ROCm, with the recipes of AMD's releases and few packages."""

import os
from dataclasses import replace

from frameworks.superbench import flags, image, port

image.DATA["packages"] = {"all": ["git", "libomp-22-dev", "python3-venv", "unzip"]}
image.DATA["prebuilt"] = {}


def layer(job):
    return image.source_layer(job, image.tools(os.environ["RECIPE"]))


def wheels(job):
    return {"superbench-torch.whl": job.download(os.environ["WHEEL"])}


image._torch_wheels = wheels
PORT = replace(port.PORT, id="recipes", image=layer, options=flags.OPTIONS)
