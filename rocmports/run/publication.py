"""Publishes a run's products to dist/ and the like. Nothing else writes them there.

A product is published once every cell of its port, release and targets has ended with status 0.
Otherwise it stays where it was made, and the record says why.
"""

import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from rocmports.errors import Infra
from rocmports.plan import products
from rocmports.plan.products import SIDE_FILES, Archive
from rocmports.results import record as records
from rocmports.results import report
from rocmports.results.model import CellResult, Record, Verdict, split_id
from rocmports.run.run_folder import Run
from rocmports.system import files, own_files, ownership
from rocmports.text import hide_credentials

KEPT = "out/.products"
"""In the folder of a matrix's part or of a shard's run, what the merge is to publish."""
_SCRATCH = "products"
_COPIERS = 4
_CHECKSUM = "sha256"


@dataclass
class _Product:
    """One file, however many cells list it."""

    target: Path
    sha256: str
    cells: list[CellResult] = field(default_factory=list)
    archives: list[Archive] = field(default_factory=list)
    """Its description in each of `cells`."""


class Shelf(ExitStack):
    """Holds a run's products until it ends, since the next run may replace them in the cache."""

    def __init__(self, cache: Path) -> None:
        super().__init__()
        self.cache, self.folders = cache, list[Path]()

    def hold(self, record: Record) -> None:
        if archives := list(unpublished(record.cells)):
            ownership.clear_abandoned(self.cache, _SCRATCH)
            scratch = ownership.scratch_folder(self.cache, _SCRATCH, uuid.uuid4())
            self.folders.append(self.enter_context(scratch))
            keep(archives, self.folders[-1])


def unpublished(verdicts: Iterable[Verdict]) -> Iterator[Archive]:
    return (archive for each in verdicts for archive in each.archives if "destination" in archive)


def keep(archives: Iterable[Archive], folder: Path, *, only_side_files: bool = False) -> None:
    """Put products in a folder from which they can be published. One that has gone is left out."""
    for archive in archives:
        kept = products.lying_at(archive, folder / _place(archive))
        for key in (*SIDE_FILES,) if only_side_files else ("path", *SIDE_FILES):
            if key in archive and not Path(kept[key]).exists():
                with suppress(FileNotFoundError):
                    files.link_or_copy(Path(archive[key]), Path(kept[key]))


def find(archive: Archive, folders: Sequence[Path]) -> Archive:
    """Return a product's description, with each file in the last of `folders` that keeps it."""
    found = dict(archive)
    for folder in folders:
        kept = products.lying_at(archive, folder / _place(archive))
        keys = kept.keys() & {"path", *SIDE_FILES}
        found |= {key: kept[key] for key in keys if Path(kept[key]).exists()}
    return found


def _place(archive: Archive) -> Path:
    return Path(archive["sha256"][:16], products.name_of(archive))


def publish(run: Run, out: Path, kept_in: Sequence[Path] = ()) -> Run:
    """Publish what has passed its checks, and record that. `kept_in` were given to `keep`."""
    if not (made := _products(run.record, out)):
        return run
    _name_apart(made, run.record)
    ready = []
    for product in made:
        if reason := _obstacle(run, product):
            _withhold(product, reason)
        else:
            ready.append(product)
    try:
        with report.noting_errors(run.folder, hide_credentials):
            _replace(ready, kept_in)
    except (OSError, Infra) as error:
        remedy = "" if isinstance(error, Infra) else ". Check the free space and permissions."
        for product in ready:
            _withhold(product, f"{error}{remedy}".removesuffix("."))
            for cell in product.cells:
                cell.outcome, cell.status = "infra", Infra.status
                cell.reason = f"{product.target.name} could not be published: {error}{remedy}"
    else:
        for product in ready:
            for archive in product.archives:
                archive |= products.lying_at(archive, product.target)
                del archive["destination"]
                archive.pop("withheld", None)
    records.save(run.folder, run.record)
    report.write(run.folder, run.record, run.comparison)
    return run


def _products(record: Record, out: Path) -> list[_Product]:
    found: dict[tuple[Path, str], _Product] = {}
    for cell in record.cells:
        for archive in unpublished([cell]):
            key = out / archive["destination"], archive["sha256"]
            product = found.setdefault(key, _Product(*key))
            product.cells.append(cell)
            product.archives.append(archive)
    return list(found.values())


def _name_apart(made: Sequence[_Product], record: Record) -> None:
    """Where products with different bytes have one name, add what tells their cells apart.

    On Windows, for one, the runner of each target of a family builds that family's zip itself.
    """
    for target in dict.fromkeys(product.target for product in made):
        rivals = [product for product in made if product.target == target]
        if len(rivals) == 1:
            continue
        ids = [split_id(product.cells[0].id) for product in rivals]
        differing = [place for place in range(4) if len({id[place] for id in ids}) > 1]
        labels = ["-".join(id[place] for place in differing) for id in ids]
        for product, label in zip(rivals, labels, strict=True):
            is_unique = labels.count(label) == 1
            product.target = _labelled(target, label if is_unique else product.sha256[:8])
        names = ", ".join(str(product.target.relative_to(target.parent)) for product in rivals)
        warning = f"{target.name} was made with different bytes, so each has its own name: {names}."
        record.warnings += [] if warning in record.warnings else [warning]


def _labelled(path: Path, label: str) -> Path:
    if path.suffix == ".whl":  # pip reads a wheel's name.
        return path.parent / label / path.name
    ending = "".join(path.suffixes[-2:]) if path.suffixes[-2:-1] == [".tar"] else path.suffix
    return path.with_name(f"{path.name.removesuffix(ending)}-{label}{ending}")


def _obstacle(run: Run, product: _Product) -> str:
    """Return why a product must not be published, if there is a reason."""
    if not run.record.publishes:
        return "a bisection, a recheck or --rerun publishes nothing"
    if "test" in run.record.settings:
        return "--test has left out some of its checks"
    if "shard" in run.record.settings:
        return "matrix.merge publishes it, if every shard's checks have passed"
    makers = [split_id(cell.id) for cell in product.cells]
    targets = {gfx for archive in product.archives for gfx in archive.get("targets", ())}
    served = {(port, release, gfx) for port, release, own, _ in makers for gfx in (own, *targets)}
    for cell in run.record.every_cell:
        if cell.status and split_id(cell.id)[:3] in served:
            return f"the outcome of {cell.id} is {cell.outcome}"
    return "the run's comparison has failed" if run.comparison_status else ""


def _withhold(product: _Product, reason: str) -> None:
    for archive in product.archives:
        archive["withheld"] = reason


def _replace(ready: Sequence[_Product], kept_in: Sequence[Path]) -> None:
    """Copy every file beside its target, and only then rename them, so a full disk changes none.

    An archive's old side files go before it is replaced, and the new ones come after it. So a
    kill may leave it without some, but never with those of another.
    """
    ready = sorted(ready, key=lambda product: product.target)  # Every run locks in this order.
    outdated, copies = list[Path](), list[Future[None]]()
    # On the way out, the pool waits for its copies, and then the stack renames in reverse order.
    with ExitStack() as stack, ThreadPoolExecutor(_COPIERS) as pool:
        locked = []
        for product in ready:
            archive = find(product.archives[-1], kept_in)
            beside = _side_files(product, archive)
            for path, content in beside.items():
                stack.enter_context(files.replacing(path)).write_bytes(content)
            locked.append((product.target, archive, beside, pool.submit(_is_published, product)))
        for target, archive, beside, is_published in locked:
            if not is_published.result():
                scratch = stack.enter_context(files.replacing(target))
                copies.append(pool.submit(_copy, archive, scratch))
                outdated += beside
        for copy in copies:
            copy.result()
        for path in outdated:
            path.unlink(missing_ok=True)


def _side_files(product: _Product, archive: Archive) -> dict[Path, bytes]:
    """Return what goes beside a product's target, having declared all as the run's own files."""
    target = product.target
    if target.is_dir():
        raise Infra(f"{target} is a folder. Move it, or pass another --out.")
    beside = {Path(f"{target}.{_CHECKSUM}"): f"{product.sha256}  {target.name}\n".encode()}
    for key in sorted(SIDE_FILES.keys() & archive.keys()):
        beside[Path(f"{target}.{SIDE_FILES[key]}")] = _source(archive, key).read_bytes()
    for path in (target, *beside):
        own_files.declare(path)
    return beside


def _is_published(product: _Product) -> bool:
    return product.target.is_file() and files.sha256(product.target) == product.sha256


def _copy(archive: Archive, scratch: Path) -> None:
    shutil.copyfile(_source(archive, "path"), scratch)
    if files.sha256(scratch) != archive["sha256"]:
        raise Infra(f"{archive['path']} has changed since it was checked. Run it again.")


def _source(archive: Archive, key: str) -> Path:
    if not (path := Path(archive[key])).exists():
        raise Infra(f"{path} has been removed since it was checked. Run it again.")
    return path
