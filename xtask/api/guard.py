"""Check that the released Rust API still holds. `cargo xtask api` runs this in the workspace."""

import argparse
import difflib
import gc
import sys
from pathlib import Path

import release
from listing import Listing
from names import Names
from release import Api
from rustdoc import Rustdoc
from workspace import Refusal, Workspace

FACADE = "hitcube"
RELEASED = Path(__file__).with_name("released.txt")


def current_api(workspace: Workspace, released: Api) -> Api:
    """The lines under each usual set of features, and under each set that was released."""
    rustdoc = Rustdoc(workspace)
    sets = {it: workspace.enabled_by(it) for it in workspace.feature_sets() | set(released)}
    # This keeps a second core busy until the re-exports are known.
    rustdoc.start(workspace.facade, frozenset())
    with_all = rustdoc.start(workspace.facade, frozenset(workspace.features)).result()
    rustdoc.prefetch(with_all)
    facades = {key: rustdoc.start(workspace.facade, features) for key, features in sets.items()}
    names = Names(rustdoc, with_all, release.type_names(released))
    features = {f"feature {name}" for name in workspace.features} | {
        f"feature {name} enables {other}"
        for name in workspace.features
        for other in workspace.enabled_by([name]) - {name}
    }
    return {
        key: features | Listing(rustdoc, names, it.result()).lines() for key, it in facades.items()
    }


def guard(workspace: Workspace, file: Path, is_release: bool) -> bool:
    """Prints what broke, and says whether all is kept. If so, a release rewrites `file`."""
    if not file.exists() and not is_release:
        raise Refusal(f"{file} is missing")
    released = release.read(file) if file.exists() else {}
    api = current_api(workspace, released)
    lost, added = release.lost_lines(released, api), release.added_lines(released, api)
    for line in sorted(lost, key=release.subject):
        print(f"- {line}")
        same_item = [it for it in added if release.subject(it)[0] == release.subject(line)[0]]
        for similar in difflib.get_close_matches(line, same_item, n=1, cutoff=0.8):
            print(f"+ {similar}")
        if len(lost[line]) < len(api):
            print(f"  with the features {', '.join(map(release.title, lost[line]))}")
    count = len(set().union(*released.values()))
    print(f"API: {len(lost)} of {count} released lines broken, {len(added)} lines added")
    if is_release and not lost:
        release.write(file, api)
    return not lost


def main() -> None:
    parser = argparse.ArgumentParser(prog="cargo xtask api", description=__doc__)
    parser.add_argument(
        "--release", action="store_true", help="promise the additions too, unless something broke"
    )
    is_release = parser.parse_args().release
    # The collector would spend seconds on rustdoc's JSON, all of which stays in use.
    gc.disable()
    try:
        if not guard(Workspace(Path.cwd(), FACADE), RELEASED, is_release):
            raise Refusal("the lines marked `-` were released, and must stay")
    except Refusal as refusal:
        sys.exit(f"error: {refusal}")


if __name__ == "__main__":
    main()
