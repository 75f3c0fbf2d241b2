"""Trains YOLO11n from its YAML on generated pictures.  usage: yolo.py FOLDER BATCH"""

import random
import sys
from pathlib import Path

from PIL import Image
from ultralytics import YOLO, settings

random.seed(0)
folder, batch = Path(sys.argv[1]), int(sys.argv[2])
settings.update(sync=False)
for kind in "images", "labels":
    (folder / kind).mkdir(parents=True)
for number in range(3 * batch):
    Image.effect_noise((320, 320), 50).convert("RGB").save(folder / f"images/{number}.jpg")
    boxes = [f"{n % 2} {random.uniform(0.3, 0.7)} 0.5 0.3 0.4\n" for n in range(1 + number % 4)]
    (folder / f"labels/{number}.txt").write_text("".join(boxes))
(folder / "data.yaml").write_text(f"path: {folder}\ntrain: images\nval: images\nnames: [a, b]\n")

YOLO("yolo11n.yaml").train(
    data=folder / "data.yaml",
    project=folder,
    name="run",
    batch=batch,
    epochs=2,
    imgsz=320,
    workers=0,
    plots=False,
)
