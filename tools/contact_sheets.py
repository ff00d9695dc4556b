"""Draw the sheets from which `tools/labels.csv` was model-labelled.

    python -m tools.contact_sheets

A sheet is named for its seed and first row. Each face shows its row in `sample(200, seed)`.
The beards were labelled on like sheets of the draft images, cropped to the face.
"""

from PIL import Image, ImageDraw

from .faces import CHUNK, FIRST_SEED, PLAIN, WORK, load_faces

COLUMNS, ROWS, SIDE = 8, 5, 192


def main() -> None:
    (WORK / "sheets").mkdir(exist_ok=True)
    for chunk in PLAIN:
        _, images = load_faces([chunk])
        for first in range(0, CHUNK, COLUMNS * ROWS):
            sheet = Image.new("RGB", (COLUMNS * SIDE, ROWS * SIDE))
            for cell, image in enumerate(images[first : first + COLUMNS * ROWS]):
                face = Image.fromarray(image.permute(1, 2, 0).numpy()).resize((SIDE, SIDE))
                ImageDraw.Draw(face).text(
                    (2, 0), str(first + cell), "yellow", font_size=18, stroke_width=2, stroke_fill="black"
                )
                sheet.paste(face, (cell % COLUMNS * SIDE, cell // COLUMNS * SIDE))
            sheet.save(WORK / "sheets" / f"{FIRST_SEED + chunk}-{first:03}.png")


if __name__ == "__main__":
    main()
