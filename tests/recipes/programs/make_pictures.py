"""Saves a data set for Ultralytics, in which a few pictures are crowded.  usage: ... FOLDER"""

import random
import sys
from pathlib import Path

from PIL import Image

random.seed(0)
folder = Path(sys.argv[1])
for part, count in ("train", 240), ("val", 60):
    for kind in "images", "labels":
        (folder / kind / part).mkdir(parents=True)
    for number in range(count):
        Image.new("RGB", (320, 320), (number, 90, 90)).save(folder / f"images/{part}/{number}.jpg")
        places = [random.uniform(0.2, 0.8) for _ in range(1 + int(random.lognormvariate(1, 1.2)))]
        boxes = [f"{n % 2} {place} {1 - place} 0.2 0.3\n" for n, place in enumerate(places)]
        (folder / f"labels/{part}/{number}.txt").write_text("".join(boxes))
(folder / "data.yaml").write_text(
    f"path: {folder}\ntrain: images/train\nval: images/val\nnames: [a, b]\n"
)
