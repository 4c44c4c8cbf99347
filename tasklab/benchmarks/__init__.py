"""Every `dataset=`, and the benchmarks whose files every verb recognises."""

from tasklab.benchmarks import coling, detectrl, hc3, m4gt, mage, pan, raid
from tasklab.benchmarks.base import Benchmark
from tasklab.data.reader import Columns, Location, Reader
from tasklab.data.rows import Row

LAYOUTS = (
    raid.LAYOUT,
    mage.LAYOUT,
    hc3.LAYOUT,
    detectrl.LAYOUT,
    m4gt.LAYOUT,
    coling.LAYOUT,
    pan.LAYOUT,
)
BENCHMARKS: dict[str, type[Benchmark]] = {
    kind.name: kind
    for kind in (
        raid.Raid,
        mage.Mage,
        m4gt.M4gt,
        coling.Coling,
        hc3.Hc3,
        detectrl.DetectRl,
        pan.Pan,
    )
}


def read_rows(location: Location, columns: Columns = ()) -> list[Row]:
    """With their labels as written."""
    return Reader(LAYOUTS, columns).read(location)[0].rows
