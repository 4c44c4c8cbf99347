"""Every `dataset=`, and the benchmarks whose files every verb recognises."""

from tasklab.benchmarks import detectrl, hc3, m4gt, mage, raid
from tasklab.data.reader import Columns, Location, Reader
from tasklab.data.rows import Row

LAYOUTS = (raid.LAYOUT, mage.LAYOUT, hc3.LAYOUT, detectrl.LAYOUT, m4gt.LAYOUT)


def read_rows(location: Location, columns: Columns = ()) -> list[Row]:
    """With their labels as written."""
    return Reader(LAYOUTS, columns).read(location)[0].rows
