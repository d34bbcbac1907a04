"""Reads a small, undamaged QR code of bytes off a terminal, by ISO 18004."""

MASKS = [lambda y, x: (y + x) % 2, lambda y, _: y % 2, lambda _, x: x % 3, lambda y, x: (y + x) % 3,
         lambda y, x: (y // 2 + x // 3) % 2, lambda y, x: y * x % 2 + y * x % 3,
         lambda y, x: (y * x % 2 + y * x % 3) % 2, lambda y, x: ((y + x) % 2 + y * x % 3) % 2]
# By width and level of correction: how many blocks, and the bytes of data in each.
BLOCKS = {(29, "L"): (1, 55), (33, "L"): (1, 80), (33, "M"): (2, 32), (37, "L"): (1, 108),
          (37, "M"): (2, 43)}


def read_qr_code(screen):
    lines = [line for line in screen.splitlines() if line.strip() and set(line) <= set(" ▀▄█")]
    left, size = lines[0].index("█"), len(lines[0].strip())
    dark = [[cell in half for cell in line[left:].ljust(size)]
            for line in lines for half in ("▀█", "▄█")]
    form = int("".join(str(int(cell)) for cell in dark[8][:5]), 2) ^ 0b10101

    def is_data(y, x):
        is_finder = min(y, x) < 9 and (max(y, x) < 9 or max(y, x) >= size - 8)
        is_alignment = max(abs(y - size + 7), abs(x - size + 7)) <= 2
        return not (is_finder or is_alignment or y == 6)

    columns = [*range(size - 1, 6, -2), 5, 3, 1]
    bits = "".join(str(int(dark[y][x] != (MASKS[form & 7](y, x) == 0)))
                   for count, right in enumerate(columns)
                   for y in range(size)[::1 if count % 2 else -1]
                   for x in (right, right - 1) if is_data(y, x))
    blocks, length = BLOCKS[size, "MLHQ"[form >> 3]]
    words = [bits[at:at + 8] for at in range(0, 8 * blocks * length, 8)]
    data = "".join(word for block in range(blocks) for word in words[block::blocks])
    assert data[:4] == "0100"
    return bytes(int(data[at:at + 8], 2)
                 for at in range(12, 12 + 8 * int(data[4:12], 2), 8)).decode()
