/** The mask is repeated if it is the shorter. */
export function xor(bytes: Buffer, mask: Buffer): Buffer {
  return Buffer.from(bytes.map((byte, index) => byte ^ mask.readUInt8(index % mask.length)));
}
