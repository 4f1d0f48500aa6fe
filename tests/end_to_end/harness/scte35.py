"""Puts SCTE-35 messages into a transport stream that FFmpeg has made."""

import struct

PACKET, PMT_PID, VIDEO_PID, CUE_PID = 188, 0x1000, 0x100, 0x1F0


def _section(table, body):
    """With its length, and MPEG-2's CRC."""
    data, crc = struct.pack(">BH", table, 0xB000 * (table == 2) | len(body) + 4) + body, 0xFFFFFFFF
    for byte in data:
        crc ^= byte << 24
        for _ in range(8):
            crc = (crc << 1 ^ 0x04C11DB7 * (crc >> 31)) & 0xFFFFFFFF
    return data + struct.pack(">I", crc)


def _packet(pid, counter, section):
    header = struct.pack(">BHBB", 0x47, 0x4000 | pid, 0x10 | counter % 16, 0)
    return (header + section).ljust(PACKET, b"\xff")


def _time(flags, seconds):
    return (flags << 32 | round(seconds * 90000)).to_bytes(5, "big")


def splice_insert(event, at, out=True, duration=None):
    """`at` is on the stream's own clock. A break with a duration ends by itself."""
    command = (struct.pack(">IBB", event, 0x7F, 0x4F | out << 7 | (duration is not None) << 5)
               + _time(0xFE, at) + (b"" if duration is None else _time(0xFE, duration)) + bytes(4))
    return _section(0xFC, bytes(7) + struct.pack(">BHB", 0xFF, 0xF000 | len(command), 5) + command
                    + bytes(2))


def with_cues(stream, cues):
    """`cues` has, by the number of a frame, the message that comes before it."""
    packets, frame, sent = [], 0, 0
    for packet in (stream[at:at + PACKET] for at in range(0, len(stream), PACKET)):
        pid, begins = int.from_bytes(packet[1:3], "big") & 0x1FFF, packet[1] & 0x40
        if pid == PMT_PID:
            body = packet[8:4 + (int.from_bytes(packet[6:8], "big") & 0xFFF)]
            body = (body[:7] + b"\xf0\x06\x05\x04CUEI" + body[9:]
                    + struct.pack(">BHH", 0x86, 0xE000 | CUE_PID, 0xF000))
            packet = _packet(pid, packet[3], _section(2, body))
        elif pid == VIDEO_PID and begins:
            if frame in cues:
                packets.append(_packet(CUE_PID, sent, cues[frame]))
                sent += 1
            frame += 1
        packets.append(packet)
    return b"".join(packets)
