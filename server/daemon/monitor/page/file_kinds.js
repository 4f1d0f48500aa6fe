// What a file is, by its name.

export const isPicture = (name) => /\.(jpe?g|png|gif|webp)$/i.test(name);
export const isSound = (name) => /\.(mp3|m4a|mka|wav|flac|opus)$/i.test(name);
export const isText = (name) => /\.(srt|vtt)$/i.test(name);
export const isLadder = (name) => /\.(m3u8|mpd)$/i.test(name);

// In any other name "%d" is ordinary text, unless the job cuts clips.
export const isStillsPattern = (name) => /%(0\d)?d/.test(name) && /\.(jpe?g|png)$/i.test(name);
