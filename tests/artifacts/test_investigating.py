"""An investigation of a file's own texts says what they lack, and claims nothing that needs it."""

import pytest

import explorer


def test_a_log_has_no_registers_and_so_no_occupancy(stock):
    logged = explorer.open(stock.log)[0]
    assert logged.shared_memory().occupancy is None
    with pytest.raises(ValueError, match=r"with_options\(\) compiles them afresh"):
        logged.registers()


def test_stored_texts_have_no_shared_memory_and_so_no_occupancy(stock):
    said = str(explorer.open(stock.hip, as_written=True)[0].explain())
    assert "Not checked for low-occupancy: The file's own texts" in said and "internal error" not in said


def test_assembly_alone_has_no_remarks_and_no_ttgir(stock):
    (ex,) = explorer.open(stock.cuda / "total.ptx")
    for investigate in (ex.remarks, ex.accesses):
        with pytest.raises(ValueError, match="from ptx"):
            investigate()
