import { loadModel } from "litefuse";
import { contextOf, Segmenter } from "./segmenter.js";

const MAX_SIDE = 1280;

function element<T extends HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

const cameraButton = element<HTMLButtonElement>("camera");
const chooseButton = element<HTMLButtonElement>("choose");
const fileInput = element<HTMLInputElement>("file");
const blurSlider = element<HTMLInputElement>("blur");
const background = element<HTMLCanvasElement>("background");
const person = element<HTMLCanvasElement>("person");
const frame = document.createElement("canvas");

let camera: MediaStream | undefined;
let lastTask: Promise<void> = Promise.resolve();

function say(problem: unknown): void {
  const text = problem instanceof Error ? problem.message : String(problem);
  element("problem").textContent = text;
  element("problem").hidden = text === "";
}

/** Tasks share the canvases, so each waits for the one before it. */
function enqueue(task: () => Promise<void>): void {
  stopCamera();
  lastTask = lastTask
    .then(() => say(""))
    .then(task)
    .catch(say);
}

async function show(segmenter: Segmenter, picture: CanvasImageSource, width: number, height: number): Promise<void> {
  const start = performance.now();
  const scale = Math.min(1, MAX_SIDE / Math.max(width, height));
  const draw = (canvas: HTMLCanvasElement, source: CanvasImageSource): void => {
    canvas.width = Math.ceil(width * scale);
    canvas.height = Math.ceil(height * scale);
    contextOf(canvas).drawImage(source, 0, 0, canvas.width, canvas.height);
  };
  draw(frame, picture);
  const modelTime = await segmenter.segment(frame);
  draw(background, frame);
  draw(person, segmenter.mask);
  contextOf(person).globalCompositeOperation = "source-in";
  contextOf(person).drawImage(frame, 0, 0);
  element("stage").hidden = false;
  const frameTime = performance.now() - start;
  element("time").textContent =
    `${frameTime.toFixed(1)} ms a frame, of which the model takes ${modelTime.toFixed(1)} ms`;
}

async function showPhoto(segmenter: Segmenter, file: Blob, name: string): Promise<void> {
  const photo = await createImageBitmap(file).catch(() => {
    throw new Error(`${name} is not a picture that this browser can read.`);
  });
  await show(segmenter, photo, photo.width, photo.height).finally(() => photo.close());
}

function stopCamera(): void {
  for (const track of camera?.getTracks() ?? []) track.stop();
  camera = undefined;
  cameraButton.textContent = "Use the camera";
}

async function showCamera(segmenter: Segmenter): Promise<void> {
  const stream = await navigator.mediaDevices.getUserMedia({ video: true }).catch((error: Error) => {
    throw new Error(`The camera cannot be used: ${error.message}. A photo works too.`);
  });
  camera = stream;
  cameraButton.textContent = "Stop the camera";
  try {
    const video = Object.assign(document.createElement("video"), { srcObject: stream, muted: true, playsInline: true });
    await video.play();
    while (stream.active) {
      await show(segmenter, video, video.videoWidth, video.videoHeight);
      await new Promise(requestAnimationFrame);
    }
  } finally {
    stopCamera();
  }
}

function listen(segmenter: Segmenter): void {
  const take = (file: File | undefined): void => {
    if (file) enqueue(() => showPhoto(segmenter, file, file.name));
  };
  cameraButton.onclick = () => (camera ? stopCamera() : enqueue(() => showCamera(segmenter)));
  chooseButton.onclick = () => fileInput.click();
  fileInput.onchange = () => {
    take(fileInput.files?.[0]);
    fileInput.value = "";
  };
  for (const type of ["dragover", "dragleave", "drop"] as const) {
    document.addEventListener(type, (event) => {
      event.preventDefault();
      document.documentElement.classList.toggle("dropping", type === "dragover");
      if (type === "drop") take(event.dataTransfer?.files[0]);
    });
  }
  cameraButton.disabled = chooseButton.disabled = false;
}

function applyBlur(): void {
  person.style.setProperty("--blur", `${blurSlider.value}px`);
}

blurSlider.oninput = applyBlur;
applyBlur();
enqueue(async () => {
  const start = performance.now();
  const model = await loadModel("selfie_segmentation.tflite").finally(() => {
    element("time").textContent = "";
  });
  const seconds = ((performance.now() - start) / 1000).toFixed(1);
  const info = model.device.adapterInfo;
  const gpu = info?.description || `${info?.vendor ?? ""} ${info?.architecture ?? ""}`.trim() || "your GPU";
  element("details").textContent =
    `Loaded and compiled in ${seconds} s for ${gpu}. Drop a photo anywhere on this page.`;
  const segmenter = new Segmenter(model);
  listen(segmenter);
  await segmenter.segment(segmenter.mask); // A driver finishes its compiling in the first run.
  await showPhoto(segmenter, await (await fetch("grace_hopper.jpg")).blob(), "The sample photo");
});
