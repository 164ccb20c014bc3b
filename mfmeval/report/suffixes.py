"""What a file's suffix promises, so that no export holds something else."""

from pathlib import Path

from mfmeval.core.errors import InputError, log

_FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".xlsx": "xlsx",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".md": "markdown",
    ".markdown": "markdown",
    ".tex": "latex",
    ".html": "html",
    ".htm": "html",
}
_BINARY = {".xlsx": ("xlsx", "sheet"), ".parquet": ("parquet",), ".pq": ("parquet",)}
_NOT_WRITTEN = {
    *(".xls", ".xlsm", ".xlsb", ".ods", ".numbers", ".doc", ".docx", ".odt", ".rtf", ".pptx"),
    *(".xltx", ".xltm", ".ots", ".fods", ".tab"),
    *(".pdf", ".png", ".jpg", ".jpeg", ".svg", ".gif", ".webp", ".eps"),
    *(".gz", ".bz2", ".xz", ".zst", ".zip", ".tar", ".tgz", ".7z"),
    *(".db", ".sqlite", ".sqlite3", ".duckdb", ".sql", ".feather", ".arrow", ".orc", ".avro"),
    *(".pkl", ".pickle", ".npy", ".npz", ".h5", ".hdf5", ".pt", ".mat", ".rds", ".dta", ".sav"),
    *(".xml", ".yaml", ".yml", ".toml", ".ipynb", ".eval", ".rst"),
}
_FOLDERS = ("plots", "submission")


def format_for(out: Path | None) -> str:
    """Where none is named."""
    suffix = out.suffix.lower() if out else ""
    if suffix == ".json":
        log.warning("Warning: %s will hold JSON Lines: one object on each line.", out)
    return _FORMATS.get(suffix, "jsonl")


def check_suffix(out: Path, format: str) -> None:
    suffix = out.suffix.lower()
    if format in _FOLDERS:
        return
    if suffix in _NOT_WRITTEN:
        raise InputError(
            f"{out}: mfmeval writes no {suffix} files. Rows go to .jsonl, .csv, .tsv, .xlsx or "
            ".parquet, tables to .md, .tex or .html, and plots into a folder with --format plots."
        )
    named = _FORMATS.get(suffix, format)
    if format not in _BINARY.get(suffix, [format]) or (format == "xlsx" and named != format):
        raise InputError(
            f"{out} would not hold what its name says, but {format}. Name it otherwise."
        )
    if named != format and format not in ("sheet", "labels"):
        log.warning("Warning: %s will hold %s, whatever its name says.", out, format)
