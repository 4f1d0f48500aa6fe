// Numbers, times and names, as people read them.

export const count = (value) => Math.round(value).toLocaleString("en");
export const gibibytes = (bytes) => (bytes / 2 ** 30).toFixed(1);

// Protobuf's JSON writes a duration as "1.5s".
export const seconds = (duration) => parseFloat(duration) || 0;

export function clock(time) {
  const whole = Math.floor(time);
  const two = (value) => String(value).padStart(2, "0");
  const minutes = Math.floor(whole / 60);
  const start = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${two(minutes % 60)}`;
  return `${start}:${two(whole % 60)}`;
}

export function fileSize(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return `${(bytes / 1000 ** power).toFixed(power > 1 ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export const bitrate = (rate) => (rate < 1e6 ? `${Math.round(rate / 1e3)} kbit/s` : `${(rate / 1e6).toFixed(1)} Mbit/s`);

export const nameOf = (path) => path.slice(path.lastIndexOf("/") + 1) || path;
export const folderOf = (path) => path.slice(0, path.lastIndexOf("/")) || "/";
export const stemOf = (path) => nameOf(path).replace(/(.)\.[^.]*$/, "$1");
export const inFolder = (folder, name) => `${folder.replace(/\/+$/, "")}/${name}`;
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");
