"""Generated passwords, and the places in an address where cameras want them."""

from hypothesis import strategies as st

PLACES = [
    "rtsp://admin:{password}@{host}/Streaming/Channels/101",
    "rtsp://{host}/user=admin&password={password}&channel=1&stream=0.sdp?",
    "rtsp://{host}/user=admin_password={password}_channel=1_stream=0.sdp",
    "rtsp://{host}/admin/{password}/ch1",
    "http://admin:{password}@{host}/video.mjpg",
    "http://{host}/videostream.cgi?loginuse=admin&loginpas={password}",
    "http://{host}/cgi-bin/api.cgi?cmd=Snap&channel=0&user=admin&password={password}",
    "http://{host}/mjpeg?u=admin&p={password}",
    "http://admin:{password}@{host}/video?token={password}",
    "https://admin:{password}@{host}/live/index.m3u8?token={password}",
    "rtmp://{host}/live/{password}",
    "rtmp://{host}/bcs/channel0_main.bcs?channel=0&user=admin&password={password}",
    "srt://{host}?streamid=read:gate:admin:{password}&passphrase={password}",
]
# No message or page holds these by chance, so any that shows is a part of the password.
PARTS = ["Qzj", "qxj7", "JQX", "zqv", "7041399082"]
MARKS = "@:/?#&=%+ !\"'\\;,_-.*é"


def passwords():
    pieces = st.tuples(st.text(MARKS, max_size=2), st.sampled_from(PARTS)).map("".join)
    return st.tuples(st.lists(pieces, min_size=1, max_size=4), st.text(MARKS, max_size=1)).map(
        lambda drawn: "".join(drawn[0]) + drawn[1]
    )


def shows_part_of(password, *texts):
    return any(part.lower() in str(texts).lower() for part in PARTS if part in password)
