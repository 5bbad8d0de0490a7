/** Headers of a reply to `GET /containers/{id}/logs`. */
export const LOG_HEADERS = {
  /** Where in the stream the body starts. Past the offset asked for, if older output was dropped. */
  offset: "Heddle-Log-Offset",
  /** Under `last`: how many bytes after the offset asked for were passed over on purpose. */
  skipped: "Heddle-Log-Skipped",
  /** The stream's final size. Present only if the container had ended when the reply began. */
  end: "Heddle-Log-End",
  /** Present if the machine does not answer and only the kept tail is sent. The rest may be readable later. */
  fallback: "Heddle-Log-Fallback",
} as const;
