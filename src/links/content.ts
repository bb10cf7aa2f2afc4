/** Bytes from outside as part of a tool's result. */
import type { Modality } from "../models/model.ts";
import type { MediaPart } from "../protocol/messages.ts";
import { LARGEST_MEDIA, mediaFlaw, mediaKind } from "../workspace/media.ts";

export interface Piece {
  text: string;
  media?: MediaPart;
}

/** An image, PDF or sound that the model can take goes along. Anything else is only named. */
export function binaryPiece(bytes: Buffer, claimedType: string | undefined, modalities: readonly Modality[]): Piece {
  const kind = mediaKind(bytes);
  const label = `${kind?.mediaType ?? claimedType ?? "binary data"}, ${bytes.length} bytes`;
  if (!kind || !modalities.includes(kind.modality)) return { text: `[${label}, left out: this model cannot take it]` };
  const flaw = bytes.length > LARGEST_MEDIA[kind.modality] ? "it is too large" : mediaFlaw(bytes, kind);
  if (flaw) return { text: `[${label}, left out: ${flaw}]` };
  return { text: `[${label}]`, media: { type: "media", mediaType: kind.mediaType, data: bytes.toString("base64") } };
}
