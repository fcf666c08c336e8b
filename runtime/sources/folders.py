"""Which recordings a folder holds, and what else."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .container import VIDEO_SUFFIXES, why_no_video
from .images import MASK_MARK, is_picture, numbers_in

log = logging.getLogger(__name__)

POSTERS_A_VIDEO = 3  # more pictures than this are no posters
LEAST_FRAMES = 25  # fewer numbered pictures may be thumbnails
CLUTTER = (".ds_store", "thumbs.db", "desktop.ini", "__macosx")


@dataclass
class Listing:
    recordings: list[Path] = field(default_factory=list)  # videos, pictures, folders of frames
    left_out: dict[Path, str] = field(default_factory=dict)  # each file, and why

    def report(self, folder: Path) -> "Listing":
        """Count and name what was left out, in one warning for each reason."""
        names = defaultdict(list)
        for path, reason in sorted(self.left_out.items()):
            names[reason].append(str(path.relative_to(folder)))
        for reason, files in names.items():
            log.warning("%s: %d left out (%s): %s", folder, len(files), reason, ", ".join(files))
        return self


def expand_folder(folder: Path, *, as_clips: bool = False) -> Listing:
    """The videos at any depth, and the folder itself if its pictures are more than posters.

    With `as_clips`, as for one activity of a data set, each picture at the top is a recording,
    and so is each folder of frames below. A recording's boxes, actions and mask are not left out.
    """
    listing, videos = Listing(), []
    pictures: dict[Path, list[Path]] = defaultdict(list)
    for path in _files_below(folder, listing, set()):
        if is_picture(path):
            pictures[path.parent].append(path)
        elif path.suffix.lower() not in VIDEO_SUFFIXES and (reason := why_no_video(path)):
            listing.left_out[path] = reason
        else:  # a broken one with a video's name is to fail, and not to be passed over
            videos.append(path)
    top = pictures.pop(folder, [])
    if as_clips:
        stems, homes = {v.with_suffix("") for v in videos}, {v.parent for v in videos}
        is_lone = len(top) == 1 and folder in homes
        taken = [one for one in top if not is_lone and one.with_suffix("") not in stems]
        taken += [place for place in pictures if place not in homes]
    elif len(top) > POSTERS_A_VIDEO * len(videos):
        taken = [folder]
        if _are_frames(top):  # the video beside them is their original, or their render
            listing.left_out |= {v: "a video beside frames" for v in videos if v.parent == folder}
            videos = [video for video in videos if video.parent != folder]
    else:
        taken = [] if videos else list(pictures)
    listing.recordings = sorted(videos + taken)
    used = set(taken)
    for picture in (*top, *(one for place in pictures.values() for one in place)):
        if not {picture, picture.parent} & used:
            listing.left_out[picture] = "a picture beside other recordings"
    _forget_sidecars(listing)
    return listing


def _are_frames(pictures: list[Path]) -> bool:
    numbers = numbers_in(pictures) or [0]
    return max(numbers) - min(numbers) + 1 == len(set(numbers)) >= LEAST_FRAMES


def _files_below(folder: Path, listing: Listing, seen: set[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in seen:  # a link back
        return
    seen.add(real)
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        listing.left_out[folder] = str(error.strerror)
        return
    for path in entries:
        name = path.name.lower()
        if name in CLUTTER or name.startswith("._") or path.stem.lower().endswith(MASK_MARK):
            continue
        if name.startswith("."):
            listing.left_out[path] = "hidden"
        elif path.is_dir():
            yield from _files_below(path, listing, seen)
        elif path.is_file():
            yield path
        else:
            listing.left_out[path] = "a broken link, or no regular file"


def _forget_sidecars(listing: Listing) -> None:
    for path in listing.recordings:
        stem = path.name if path.is_dir() else path.stem
        for ending in (".txt", ".actions.csv"):
            listing.left_out.pop(path.parent / f"{stem}{ending}", None)
