import type { Model } from "litefuse";

export function contextOf(canvas: HTMLCanvasElement, willReadFrequently = false): CanvasRenderingContext2D {
  const context = canvas.getContext("2d", { willReadFrequently });
  if (!context) throw new Error("This browser cannot draw on a canvas.");
  return context;
}

/** Finds the person in a picture. */
export class Segmenter {
  /** After `segment`, it is opaque where the person is. */
  readonly mask = document.createElement("canvas");
  readonly #context: CanvasRenderingContext2D;
  readonly #pixels: Float32Array;

  constructor(readonly model: Model) {
    [, this.mask.height, this.mask.width] = model.inputs[0].shape;
    this.#context = contextOf(this.mask, true);
    this.#pixels = new Float32Array(this.mask.width * this.mask.height * 3);
  }

  /** Gives the milliseconds that the model took, from array to array. */
  async segment(picture: CanvasImageSource): Promise<number> {
    const { width, height } = this.mask;
    this.#context.clearRect(0, 0, width, height);
    this.#context.drawImage(picture, 0, 0, width, height);
    const image = this.#context.getImageData(0, 0, width, height);
    for (let pixel = 0; pixel < width * height; pixel++) {
      for (let channel = 0; channel < 3; channel++)
        this.#pixels[3 * pixel + channel] = image.data[4 * pixel + channel] / 255;
    }
    const start = performance.now();
    const [person] = Object.values(await this.model.run(this.#pixels)) as Float32Array[];
    const milliseconds = performance.now() - start;
    for (let pixel = 0; pixel < width * height; pixel++) image.data[4 * pixel + 3] = 255 * person[pixel];
    this.#context.putImageData(image, 0, 0);
    return milliseconds;
  }
}
