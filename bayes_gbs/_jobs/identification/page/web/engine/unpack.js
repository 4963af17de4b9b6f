// Reads what `packing.py` writes.

/** @import { Key } from "./types.js" */

const ARRAY_KINDS = {
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  float32: Float32Array,
  float64: Float64Array,
};

/** @param {string} base64 @returns {Promise<Key>} */
export async function unpack(base64) {
  const text = atob(base64);
  const deflated = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) deflated[at] = text.charCodeAt(at);
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
  const buffer = await new Response(stream).arrayBuffer();
  const size = new DataView(buffer).getUint32(0, true);
  const planes = new Uint8Array(buffer, 4 + size);
  const json = new TextDecoder().decode(new Uint8Array(buffer, 4, size));
  return JSON.parse(json, (_, value) => (value?.$array ? arrayFrom(planes, value) : value));
}

/** @param {Uint8Array} planes @param {{$array: keyof typeof ARRAY_KINDS, start: number, length: number}} stored */
function arrayFrom(planes, { $array, start, length }) {
  const array = new ARRAY_KINDS[$array](length);
  const bytes = new Uint8Array(array.buffer);
  const size = array.BYTES_PER_ELEMENT;
  for (let byte = 0, from = start; byte < size; byte++) {
    for (let to = byte; to < bytes.length; to += size) bytes[to] = planes[from++];
  }
  return array;
}
