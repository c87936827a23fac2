// Episodes on the page. All text goes in as text, never as markup.

const SIDE = 720, STEPS_A_SECOND = 16, REST_STEPS = 24, PATH = "#2257d6";

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const spaced = (name) => name.replaceAll("_", " ");

function drawPath(pen, plan, clip, count) {
  const zoom = SIDE / clip.metres, poses = clip.poses.slice(0, count);
  pen.setTransform(1, 0, 0, -1, 0, SIDE);
  pen.imageSmoothingEnabled = false;
  pen.drawImage(plan, 0, 0, SIDE, SIDE);
  pen.scale(zoom, zoom);
  Object.assign(pen, { strokeStyle: PATH, lineWidth: 5 / zoom, lineJoin: "round", lineCap: "round" });
  pen.beginPath();
  for (const [x, z] of poses) pen.lineTo(x, z);
  pen.stroke();
  const [x, z, angle] = poses.at(-1);
  const disc = (x, z, radius, colour, half = Math.PI) => {
    pen.fillStyle = colour;
    pen.beginPath();
    pen.moveTo(x, z);
    pen.arc(x, z, radius, angle - half, angle + half);
    pen.fill();
  };
  disc(poses[0][0], poses[0][1], 8 / zoom, "#1f2430");
  disc(x, z, 1, `${PATH}33`, Math.PI / 4);
  disc(x, z, 15 / zoom, "#fff");
  disc(x, z, 11 / zoom, PATH);
}

// Repeats every `period` steps, so that two maps side by side stay in step. With none, it shows the end.
export function map(clip, period) {
  const canvas = element("canvas", { width: SIDE, height: SIDE, role: "img", ariaLabel: "The path on the floor plan" });
  const plan = element("img", { src: clip.plan }), began = performance.now();
  const moving = period && !matchMedia("(prefers-reduced-motion: reduce)").matches;
  const speed = Math.max(STEPS_A_SECOND, period / 10);
  plan.onload = function draw() {
    const count = moving ? 1 + (((performance.now() - began) / 1000) * speed) % (period + REST_STEPS) : Infinity;
    drawPath(canvas.getContext("2d"), plan, clip, count);
    if (moving && canvas.isConnected) requestAnimationFrame(draw);
  };
  return canvas;
}

export function showClip(holder, clip, order, rival) {
  const row = (name, value, better) => [
    element("dt", {}, spaced(name)),
    element("dd", { className: better ? "better" : "" }, value),
  ];
  const facts = [
    ...(clip.goal ?? []).flatMap((goal) => row("looking for", `${goal} (red)`)),
    ...row("steps", `${clip.steps}`),
    ...("success" in clip ? row("success", `${Math.round(100 * clip.success)}%`) : []),
    ...order.flatMap((name) => {
      const value = clip.objectives[name];
      return row(name, `${+value.toPrecision(3)}`, rival && value > rival.objectives[name]);
    }),
  ];
  const picture = clip.plan ? map(clip, Math.max(clip.steps, rival?.steps ?? 0))
    : clip.picture ? element("img", { src: clip.picture, alt: "The episode" }) : "";
  holder.replaceChildren(picture, element("dl", {}, ...facts));
}
