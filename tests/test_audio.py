import io
import struct

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample_poly

from spklib import Channel, InputError, audio, codecs, demo
from spklib._utils import decoding


def compute_snr_db(x, y):
    return 10 * np.log10(np.sum(x**2) / np.sum((x - y[: len(x)]) ** 2))


def encode_with_ffmpeg(path, x, codec):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(x[None], format="flt", layout="mono")
        frame.sample_rate = 8000
        frame.pts = 0
        container.mux([*stream.encode(frame), *stream.encode(None)])


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        *(("x.wav", {"subtype": kind}) for kind in ("PCM_24", "PCM_32", "FLOAT", "DOUBLE")),
        ("x.wav", {"format": "WAVEX"}),
        ("x.wav", {"endian": "BIG"}),
        ("x.aiff", {}),
        ("x.au", {}),
        ("x.ulaw", {"format": "WAV"}),
        ("x.flac", {}),
        ("x.flac", {"subtype": "PCM_24"}),
        ("x.WAV", {"format": "NIST", "endian": "BIG"}),
        ("née: a b.sph", {"format": "NIST", "endian": "LITTLE"}),
    ],
)
def test_load_gives_same_samples_for_every_lossless_format(tmp_path, voice, rate, name, options):
    soundfile.write(tmp_path / "plain.wav", audio.to_pcm(voice), rate)
    is_float = options.get("subtype") in ("FLOAT", "DOUBLE")
    soundfile.write(tmp_path / name, voice if is_float else audio.to_pcm(voice), rate, **options)
    loaded = audio.load(tmp_path / name)
    assert loaded.dtype == np.float32
    assert len(loaded) == np.ceil(len(voice) * 8000 / rate)
    np.testing.assert_array_equal(loaded, audio.load(tmp_path / "plain.wav"))


@pytest.mark.parametrize(
    ("name", "subtype"),
    [
        *(("x.wav", kind) for kind in ("PCM_U8", "ULAW", "ALAW", "G721_32", "GSM610", "IMA_ADPCM")),
        ("x.ogg", None),
        ("x.mp3", None),
    ],
)
def test_load_agrees_with_libsndfile_on_lossy_formats(tmp_path, voice, name, subtype):
    soundfile.write(tmp_path / name, voice, 8000, subtype)
    assert compute_snr_db(soundfile.read(tmp_path / name, 8000)[0] + 1e-9, audio.load(tmp_path / name)) > 50


def test_load_decodes_m4a_and_amr(tmp_path, voice):
    encode_with_ffmpeg(tmp_path / "x.m4a", voice, "aac")
    assert compute_snr_db(voice, audio.load(tmp_path / "x.m4a")) > 10
    call = codecs.transcode(voice, "amr_12k2")
    (tmp_path / "x.amr").write_bytes(b"#!AMR\n" + call.bitstream)
    assert compute_snr_db(call.audio, audio.load(tmp_path / "x.amr")[call.delay :]) > 5


def test_load_selects_or_mixes_sides(tmp_path, voice):
    soundfile.write(tmp_path / "call.wav", np.column_stack([voice, voice[::-1]]), 8000, "FLOAT")
    np.testing.assert_array_equal(audio.load(tmp_path / "call.wav", side="left"), voice)
    np.testing.assert_array_equal(audio.load(tmp_path / "call.wav", side="right"), voice[::-1])
    np.testing.assert_allclose(audio.load(tmp_path / "call.wav", side="mix"), (voice + voice[::-1]) / 2, atol=1e-8)


def test_load_keeps_quiet_floats_unquantised(tmp_path, voice):
    soundfile.write(tmp_path / "x.wav", audio.resample(voice, 8000, 16000) * 1e-5, 16000, "FLOAT")
    assert compute_snr_db(voice, 1e5 * audio.load(tmp_path / "x.wav")) > 30


@pytest.mark.parametrize(
    "options", [*({"format": kind} for kind in ("WAV", "FLAC", "NIST", "AIFF", "AU", "W64", "RF64")), {"endian": "BIG"}]
)
@pytest.mark.parametrize("retained_ratio", [0.001, 0.5, 0.95])
def test_load_rejects_truncated_file(tmp_path, voice, options, retained_ratio):
    path = tmp_path / "cut.wav"
    soundfile.write(path, voice, 8000, **options)
    path.write_bytes(path.read_bytes()[: int(retained_ratio * path.stat().st_size)])
    with pytest.raises(InputError, match="cut.wav.*(truncated|no samples)"):
        audio.load(path)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "no such file"),
        (lambda path: path.touch(), "empty"),
        (lambda path: path.write_text("words, not sound"), "not audio"),
        (lambda path: soundfile.write(path, np.zeros(0), 8000), "no samples"),
        (lambda path: soundfile.write(path, np.full(900, np.nan), 8000, "FLOAT"), "NaN"),
        (lambda path: soundfile.write(path, np.zeros(900), 4000), "4000 Hz"),
        (lambda path: soundfile.write(path, np.zeros(3700 * 8000, np.int16), 8000, format="FLAC"), "60 minutes"),
    ],
)
def test_load_names_file_and_cause_of_error(tmp_path, make, message):
    make(tmp_path / "bad.wav")
    with pytest.raises(InputError, match=f"bad.wav.*{message}"):
        audio.load(tmp_path / "bad.wav")


def test_load_does_not_follow_playlist(tmp_path, voice, monkeypatch):
    monkeypatch.chdir(tmp_path)
    audio.save("other.wav", voice)
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(InputError, match="list.wav"):
        audio.load("list.wav")


def test_load_decodes_real_sphere_files(shared):
    directory = shared / "layouts" / "sphere"
    np.testing.assert_array_equal(audio.load(directory / "shorten.sph"), audio.load(directory / "shorten-decoded.wav"))
    for name in ("big-endian.wav", "stereo.sph"):
        samples, rate = soundfile.read(directory / name, dtype="float32", always_2d=True)
        np.testing.assert_array_equal(audio.load(directory / name, rate, "left"), samples[:, 0])
    with pytest.raises(InputError, match="sph2pipe"):
        audio.load(directory / "shorten-ulaw.sph")


def test_load_resamples_official_download_to_reference_samples(shared):
    for path in (shared / "layouts/speechocean762/WAVE/SPEAKER0001").iterdir():
        np.testing.assert_array_equal(
            audio.load(path), audio.load(shared / "speechocean762-8k/0001" / f"{path.stem}.flac")
        )


@pytest.mark.parametrize(
    ("name", "codec"),
    [("x.ul", "g711u"), ("x.ULAW", "g711u"), ("x.al", "g711a"), ("x.alaw", "g711a"), ("x.gsm", "gsm")],
)
def test_load_decodes_headerless_telephone_stream(tmp_path, voice, name, codec):
    call = codecs.transcode(voice, codec)
    (tmp_path / name).write_bytes(call.bitstream)
    np.testing.assert_array_equal(audio.load(tmp_path / name)[: len(voice)], call.audio)


def test_load_reads_raw_pcm_only_if_suffix_gives_rate(tmp_path, voice):
    for name in ("x.sln16", "x.sln", "x.raw", "x.sw"):
        audio.to_pcm(voice).astype("<i2").tofile(tmp_path / name)
    np.testing.assert_array_equal(audio.load(tmp_path / "x.sln16", 16000), voice)
    np.testing.assert_array_equal(audio.load(tmp_path / "x.sln"), voice)
    for name in ("x.raw", "x.sw"):
        with pytest.raises(InputError, match=f"{name}: has no header"):
            audio.load(tmp_path / name)


@pytest.mark.parametrize(
    ("codec", "magic", "descriptor"), [("amr_12k2", b"#!AMR\n", b"\x44"), ("amr_wb_12k65", b"#!AMR-WB\n", b"\x4c")]
)
def test_load_keeps_timing_of_amr_with_comfort_noise(tmp_path, voice, codec, magic, descriptor):
    call = codecs.transcode(voice, codec)
    (tmp_path / "x.amr").write_bytes(magic + call.bitstream + descriptor + bytes(5) + b"\x7c" * 7 + call.bitstream)
    x = audio.load(tmp_path / "x.amr", call.codec.rate)
    assert len(x) == (2 * len(call.lost) + 8) * call.codec.frame
    np.testing.assert_array_equal(x[call.delay :][: len(voice)], call.audio)


def test_load_ignores_estimated_duration(tmp_path, voice):
    x = np.concatenate([np.zeros(40000, np.float32), voice, voice])
    encode_with_ffmpeg(tmp_path / "x.aac", x, "aac")
    assert len(x) <= len(audio.load(tmp_path / "x.aac")) < len(x) + 2048


@given(st.sampled_from([8000, 11025, 16000, 44100, 48000]), st.integers(500, 30000), st.floats(0, 2.4), st.booleans())
def test_load_by_blocks_or_span_equals_single_pass(tmp_path_factory, rate, block, start, is_float):
    path = tmp_path_factory.mktemp("spans") / "x.wav"
    pcm = np.random.default_rng(block).normal(0, 3000, 3 * rate)
    x = pcm.astype(np.float32) / 2**15 if is_float else pcm.round() / 2**15
    soundfile.write(path, x if is_float else audio.to_pcm(x), rate, "FLOAT" if is_float else "PCM_16")
    whole = resample_poly(x.astype(float), 8000, rate)
    whole = whole.astype(np.float32) if is_float else audio.from_pcm(audio.to_pcm(whole))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "_BLOCK_LENGTH", block)
        np.testing.assert_array_equal(audio.load(path), whole)
        part = audio.load(path, span=(start, start + 0.5))
    np.testing.assert_array_equal(part, whole[round(start * 8000) : round((start + 0.5) * 8000)])


def test_load_sides_separates_only_different_sounds(tmp_path, voice):
    other = np.resize(demo.utterance(4, 0), len(voice))
    echo = 0.1 * np.roll(voice, 400)
    hum = 0.1 * np.sin(2 * np.pi * 50 * np.arange(len(voice)) / 8000)
    beep = 0.5 * np.sin(np.arange(16000))
    for left, right, sides in (
        (voice, other + echo, ["left", "right"]),
        (voice + hum, other + hum, ["left", "right"]),
        (voice, 0.5 * np.roll(voice, 12) + echo, ["mix"]),
        (voice, 0 * voice, ["mix"]),
        (voice, -voice, ["mix"]),
        (0 * voice + 1e-4 * np.random.default_rng(0).standard_normal(len(voice)), voice, ["mix"]),
        (voice, 0.03 * other, ["left", "right"]),
        (np.r_[beep, voice, 0 * other], np.r_[beep, 0 * voice, other], ["left", "right"]),
    ):
        path = tmp_path / "call.wav"
        audio.save(path, np.column_stack([left, right]))
        signals = audio.load_sides(path)
        assert list(signals) == sides
        for side, signal in signals.items():
            np.testing.assert_array_equal(signal, audio.load(path, side=side))


def test_save_keeps_int16_and_rejects_invalid_arrays(tmp_path, voice):
    pcm = audio.to_pcm(voice)
    audio.save(tmp_path / "x.wav", pcm)
    np.testing.assert_array_equal(soundfile.read(tmp_path / "x.wav", dtype="int16")[0], pcm)
    for x, message in (
        (pcm.astype(int), "full scale"),
        (voice * np.nan, "finite"),
        (np.stack([voice, voice]), "shape"),
    ):
        with pytest.raises(InputError, match=message):
            audio.save(tmp_path / "x.wav", x)
    np.testing.assert_array_equal(audio.load(tmp_path / "x.wav"), voice)


def encode_in_memory(samples, sample_rate=8000, **options):
    content = io.BytesIO()
    soundfile.write(content, audio.to_pcm(samples), sample_rate, **{"format": "WAV"} | options)
    return content.getvalue()


def set_wav_sizes(content, riff_size, data_size):
    offset = content.index(b"data") + 4
    fields = [content[:4], struct.pack("<I", riff_size), content[8:offset], struct.pack("<I", data_size)]
    return b"".join(fields) + content[offset + 4 :]


@given(
    riff_ratio=st.floats(0, 2), data_ratio=st.floats(0, 1.005), subtype=st.sampled_from(["PCM_16", "PCM_24", "ULAW"])
)
def test_load_reads_every_sample_despite_wrong_wav_size_fields(
    tmp_path_factory, voice, riff_ratio, data_ratio, subtype
):
    content = encode_in_memory(voice[:12000], subtype=subtype)
    expected, _ = soundfile.read(io.BytesIO(content), dtype="float32")
    data_size = len(content) - content.index(b"data") - 8
    path = tmp_path_factory.mktemp("sizes") / "call.wav"
    path.write_bytes(set_wav_sizes(content, int(riff_ratio * len(content)), int(data_ratio * data_size)))
    np.testing.assert_array_equal(audio.load(path), expected)


@pytest.mark.parametrize(
    "trailer", [b"ID3" + bytes(9000), b"TAG" + b"x" * 125, b"LIST\x0c\0\0\0INFOISFT\0\0\0\0", bytes(700)]
)
def test_load_does_not_read_wav_metadata_as_samples(tmp_path, voice, trailer):
    (tmp_path / "call.wav").write_bytes(encode_in_memory(voice) + trailer)
    np.testing.assert_array_equal(audio.load(tmp_path / "call.wav"), voice)


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64", "W64", "FLAC", "AIFF", "AU", "NIST", "CAF"])
def test_load_reads_every_part_of_concatenated_files(tmp_path, voice, container):
    path = tmp_path / "joined"
    path.write_bytes(b"".join(encode_in_memory(part, format=container) for part in np.split(voice, [2001, 5000])))
    np.testing.assert_array_equal(audio.load(path), voice)
    np.testing.assert_array_equal(audio.load(path, span=(0.2, 0.9)), voice[1600:7200])
    np.testing.assert_array_equal(audio.load(path, span=(1.1, 1.5)), voice[8800:12000])


def test_load_rejects_concatenated_files_with_different_sample_rates(tmp_path, voice):
    (tmp_path / "joined.wav").write_bytes(encode_in_memory(voice) + encode_in_memory(voice, 16000))
    with pytest.raises(InputError, match="joined.wav: its format changes midway"):
        audio.load(tmp_path / "joined.wav")


@pytest.mark.parametrize("side", [None, "mix"])
def test_load_does_not_cancel_channels_of_opposite_polarity(tmp_path, voice, side):
    soundfile.write(tmp_path / "call.wav", np.column_stack([voice, -0.5 * voice]), 8000, "FLOAT")
    np.testing.assert_allclose(audio.load(tmp_path / "call.wav", side=side), 0.75 * voice, atol=1e-7)


@pytest.mark.parametrize("channel_count", [2, 3])
def test_load_rejects_different_sides_without_side(tmp_path, channel_count):
    channels = [demo.utterance(speaker, 0)[:12000] for speaker in range(channel_count)]
    audio.save(tmp_path / "call.wav", np.column_stack(channels))
    with pytest.raises(InputError, match="call.wav.*set side to left"):
        audio.load(tmp_path / "call.wav")
    np.testing.assert_array_equal(audio.load(tmp_path / "call.wav", side="right"), channels[1])


@pytest.mark.parametrize(("gain", "expected_peak"), [(2**15, 0.4), (2**23, 1), (2**31, 1), (5, 1), (2, 0.8)])
def test_load_rescales_floats_above_full_scale(tmp_path, voice, gain, expected_peak):
    unit_peak_voice = voice / np.abs(voice).max()
    soundfile.write(tmp_path / "call.wav", 0.4 * gain * unit_peak_voice, 8000, "FLOAT")
    np.testing.assert_allclose(audio.load(tmp_path / "call.wav"), expected_peak * unit_peak_voice, atol=1e-6)


def test_floats_in_int16_range_are_rejected_where_they_would_clip(tmp_path, voice):
    with pytest.raises(InputError, match="full scale 1.0"):
        Channel("g729")(voice * 32768)
    with pytest.raises(InputError, match="full scale 1.0"):
        audio.save(tmp_path / "call.wav", voice * 32768)


@pytest.mark.parametrize("codec", ["g723_1", "g729"])
def test_load_decodes_headerless_stream_with_ffmpeg(tmp_path, voice, codec):
    call = codecs.transcode(voice, codec)
    path = tmp_path / f"x.{codec[:4]}"
    path.write_bytes(call.bitstream)
    assert compute_snr_db(call.audio + 1e-6, audio.load(path)[call.delay :]) > 5


def test_load_ignores_tag_in_other_encoding(tmp_path, voice):
    path = tmp_path / "x.mp3"
    with soundfile.SoundFile(path, "w", 8000, 1) as file:
        file.title = "cafe"
        file.write(voice)
    plain = audio.load(path)
    path.write_bytes(path.read_bytes().replace(b"cafe", b"caf\xe9"))
    assert b"caf\xe9" in path.read_bytes()
    np.testing.assert_array_equal(audio.load(path), plain)
