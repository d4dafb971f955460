def weight_only_linear(
    x: object,
    weight: object,
    scale: object,
    bias: object,
    out: object,
    activation: str | None,
    tile: int | None,
    stages: int | None,
    stream: int,
) -> None: ...
def synchronize(device: int, stream: int, /) -> None: ...
def built() -> list[dict[str, str | int]]: ...
def available() -> list[dict[str, str | int]]: ...
