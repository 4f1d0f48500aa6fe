// What a file is, by its name.

export const isPicture = (name) => /\.(jpe?g|png|gif|webp)$/i.test(name);
export const isSound = (name) => /\.(mp3|m4a|mka|wav|flac|opus)$/i.test(name);
export const isText = (name) => /\.(srt|vtt)$/i.test(name);
export const isLadder = (name) => /\.(m3u8|mpd)$/i.test(name);
export const isPattern = (name) => /%(0\d)?d/.test(name);
