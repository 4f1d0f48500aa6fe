// The fields that describe one output of a new job.

import { element, withAttributes } from "./dom.js";
import { stemOf } from "./format.js";

// For each extension: its name, the fields that apply to it, and what its spec always has.
const VIDEO = ["height", "codec", "preset", "quality"];
const FORMATS = {
  mp4: { text: "MP4 video", fields: VIDEO },
  webm: { text: "WebM video", fields: VIDEO, codecs: ["AV1", "VP9"] },
  mkv: { text: "Matroska video", fields: VIDEO },
  m3u8: { text: "HLS ladder", fields: ["codec", "preset", "quality"], spec: { ladder: {} }, manyFiles: true },
  gif: { text: "GIF animation", fields: ["height"] },
  jpg: { text: "JPEG poster", fields: ["height"], spec: { posterAuto: true } },
  mp3: { text: "MP3 audio", fields: [] },
  wav: { text: "WAV audio", fields: [] },
};
const HEIGHTS = [["", "Original"], ...[2160, 1440, 1080, 720, 480, 360, 240].map((height) => [height, `${height}p`])];
const CODECS = [["", "Default"], ["H264", "H.264"], ["HEVC", "HEVC"], ["AV1", "AV1"], ["VP9", "VP9"]];
const PRESETS = [["", "Balanced"], ["FASTEST", "Fastest"], ["FAST", "Fast"], ["SLOW", "Slow"], ["BEST", "Best"]];

function select(choices) {
  return element("select", "", ...choices.map(([value, text]) => new Option(text, value)));
}

export class OutputFields {
  // `onRemove` is null for the first output, which stays.
  constructor(onRemove) {
    this.fields = {
      format: select(Object.entries(FORMATS).map(([extension, { text }]) => [extension, text])),
      height: select(HEIGHTS),
      codec: select(CODECS),
      preset: select(PRESETS),
      quality: withAttributes(element("input"), { type: "number", min: 1, max: 63, placeholder: "Default", title: "CQ or CRF: lower is better" }),
      name: withAttributes(element("input"), { required: "", pattern: "[^\\/]+", title: "A name without a folder", spellcheck: "false", autocapitalize: "off" }),
    };
    for (const [name, field] of Object.entries(this.fields)) field.name = name;
    const label = (text, name, className = "") => element("label", className, text, this.fields[name]);
    const remove = onRemove && Object.assign(element("button", "", "Remove"), { type: "button", onclick: onRemove });
    this.node = withAttributes(element("fieldset", "row fields",
      label("Format", "format"), label("Size", "height", "short"), label("Codec", "codec", "short"),
      label("Speed", "preset", "short"), label("Quality", "quality", "short"), label("File name", "name", "wide"), remove),
    { "aria-label": "An output" });
    this.node.onchange = () => this.adapt();
    this.suggestion = "";
  }

  get format() { return FORMATS[this.fields.format.value]; }

  // The daemon takes the format from the name.
  get name() {
    const [name, extension] = [this.fields.name.value.trim(), `.${this.fields.format.value}`];
    return name.toLowerCase().endsWith(extension) ? name : name + extension;
  }

  get spec() {
    const value = (name) => (this.format.fields.includes(name) && this.fields[name].value) || undefined;
    const rendition = {
      height: value("height"), quality: value("quality"),
      codec: value("codec") && `VIDEO_CODEC_${value("codec")}`, preset: value("preset") && `PRESET_${value("preset")}`,
    };
    return { ...this.format.spec, ...(Object.values(rendition).some(Boolean) && { renditions: [rendition] }) };
  }

  // An upload is answered with one file.
  setInput(name, isUpload) {
    Object.assign(this, { stem: stemOf(name), suggestion: this.fields.name.value });
    for (const option of this.fields.format.options) option.disabled = isUpload && Boolean(FORMATS[option.value].manyFiles);
    this.adapt();
  }

  adapt() {
    const { format, codec, height, name } = this.fields;
    if (format.options[format.selectedIndex].disabled) format.selectedIndex = 0;
    for (const option of codec.options) {
      option.disabled = Boolean(option.value && this.format.codecs && !this.format.codecs.includes(option.value));
    }
    if (codec.options[codec.selectedIndex].disabled) codec.selectedIndex = 0;
    for (const field of VIDEO) this.fields[field].disabled = !this.format.fields.includes(field);
    const suggestion = `${this.stem}-${!height.disabled && height.value ? `${height.value}p` : "out"}.${format.value}`;
    // A name that was typed stays, but for its extension.
    const typed = name.value.replace(new RegExp(`\\.(${Object.keys(FORMATS).join("|")})$`, "i"), `.${format.value}`);
    name.value = name.value === this.suggestion ? suggestion : typed;
    this.suggestion = suggestion;
  }
}
