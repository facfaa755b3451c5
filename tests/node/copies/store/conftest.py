import pytest

from support.store import join, write


@pytest.fixture
def root(tmp_path):
    return tmp_path / "the store"


@pytest.fixture
def desk(network):
    desk = network.machine("desk")
    write(desk, "quokka build")
    write(desk, "wombat salaries", "payroll")
    return desk


@pytest.fixture
def laptop(network, desk, root):
    """In desk's group, with the same store. Neither runs a node, and nothing has been pushed."""
    laptop = network.machine("laptop")
    join(desk, laptop)
    for machine in (desk, laptop):
        machine.devices.store.set(str(root))
    return laptop
