// Shows the server's pictures. A canvas keeps the old one until the new one is decoded.
import { h } from "./dom.js";

/** @param {HTMLCanvasElement} canvas @param {ImageBitmap} picture */
export function draw(canvas, picture) {
  Object.assign(canvas, { width: picture.width, height: picture.height });
  canvas.getContext("2d")?.drawImage(picture, 0, 0);
  // Enlarged pixels stay square; a reduced picture must be smoothed, or it loses events.
  canvas.classList.toggle(
    "enlarged",
    2 * picture.height <= (canvas.clientHeight || 400) * devicePixelRatio,
  );
}

/** @param {string} colormap @param {string} low @param {string} high */
export const legend = (colormap, low, high) =>
  h(
    "span",
    { class: "legend", role: "img", "aria-label": `Colours from ${low} to ${high}` },
    low,
    h("span", { class: `ramp ${colormap}` }),
    high,
  );
