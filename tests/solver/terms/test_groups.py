from shapegate.solver.terms.groups import groups


def test_a_later_item_joins_earlier_groups():
    assert groups(["ab", "", "x", "cd", "xy", "db", ""], list) == [["ab", "cd", "db"], ["", ""], ["x", "xy"]]
