// Every page works without this file. It adds dropping, pasting, drawing and the arrow keys.
(() => {
  "use strict";
  const all = (selector) => [...document.querySelectorAll(selector)];
  document.documentElement.lang ||= "en";
  document.body.classList.add("cbir-scripted");

  function submitOnChange(control) {
    // Arrow keys change a control at each step, so someone using them confirms with Enter.
    let byKeyboard = false;
    control.addEventListener("pointerdown", () => (byKeyboard = false));
    control.addEventListener("keydown", (event) => {
      byKeyboard = event.key.startsWith("Arrow");
      if (event.key === "Enter") setTimeout(() => control.form.requestSubmit());
    });
    control.addEventListener("change", () => byKeyboard || control.form.requestSubmit());
  }

  function acceptPictures(input) {
    const search = (event, transfer) => {
      if (!transfer?.files.length) return;
      event.preventDefault();
      input.files = transfer.files;
      input.form.requestSubmit();
    };
    const highlight = (on) => document.body.classList.toggle("cbir-dropping", on);
    input.addEventListener("change", () => input.form.requestSubmit());
    document.addEventListener("paste", (event) => search(event, event.clipboardData));
    document.addEventListener("dragover", (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      highlight(true);
    });
    document.addEventListener("dragleave", (event) => event.relatedTarget || highlight(false));
    document.addEventListener("drop", (event) => {
      highlight(false);
      search(event, event.dataTransfer);
    });
  }

  function drawRegions(picture) {
    const SMALLEST = 3; // Percent. Anything less was a click.
    const form = document.querySelector("[data-region-form]");
    const box = picture.querySelector(".cbir-region");
    const before = { hidden: box.hidden, style: box.style.cssText };
    let start = null;
    const percent = (offset, length) => Math.round(Math.min(Math.max(offset / length, 0), 1) * 100);
    const point = (event) => {
      const { left, top, width, height } = picture.getBoundingClientRect();
      return [percent(event.clientX - left, width), percent(event.clientY - top, height)];
    };
    const region = (event) => {
      const [[x0, y0], [x1, y1]] = [start, point(event)];
      return [Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)];
    };
    const cancel = () => {
      start = null;
      box.hidden = before.hidden;
      box.style.cssText = before.style;
    };
    picture.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      start = point(event);
      picture.setPointerCapture(event.pointerId);
    });
    picture.addEventListener("pointermove", (event) => {
      if (!start) return;
      const [left, top, width, height] = region(event).map((number) => `${number}%`);
      Object.assign(box.style, { left, top, width, height });
      box.hidden = false;
    });
    picture.addEventListener("pointercancel", cancel);
    picture.addEventListener("pointerup", (event) => {
      if (!start) return;
      const drawn = region(event);
      if (Math.min(drawn[2], drawn[3]) < SMALLEST) {
        cancel();
        document.querySelector("[data-large]")?.click();
        return;
      }
      start = null;
      form.elements._region.value = drawn.join(",");
      form.requestSubmit();
    });
  }

  function openLarge(link) {
    link.addEventListener("click", (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      const dialog = Object.assign(document.createElement("dialog"), { className: "cbir-large" });
      dialog.ariaLabel = document.querySelector("h1").textContent;
      const image = Object.assign(new Image(), { src: link.href, alt: dialog.ariaLabel });
      image.addEventListener("error", () => location.assign(link.href)); // That page says why.
      dialog.append(image);
      dialog.addEventListener("click", () => dialog.close());
      dialog.addEventListener("close", () => dialog.remove());
      document.body.append(dialog);
      dialog.showModal();
    });
  }

  function moveWithArrows(grid) {
    const links = [...grid.querySelectorAll(".cbir-picture")];
    const middle = (box) => box.left + box.width / 2;
    const inNextRow = (from, direction) => {
      const here = from.getBoundingClientRect();
      const cost = (link) => {
        const box = link.getBoundingClientRect();
        const down = (box.top - here.top) * direction;
        return down < 2 ? Infinity : down * innerWidth + Math.abs(middle(box) - middle(here));
      };
      return links.reduce((best, link) => (cost(link) < cost(best) ? link : best), from);
    };
    grid.addEventListener("keydown", (event) => {
      const at = links.indexOf(event.target);
      const target = {
        ArrowLeft: () => links[at - 1],
        ArrowRight: () => links[at + 1],
        ArrowUp: () => inNextRow(event.target, -1),
        ArrowDown: () => inNextRow(event.target, 1),
      }[event.key];
      if (at < 0 || !target || event.altKey || event.metaKey) return;
      event.preventDefault();
      target()?.focus();
    });
  }

  all("[data-submit]").forEach(submitOnChange);
  all(".cbir-upload input[type=file]").forEach(acceptPictures);
  all("[data-region]").forEach(drawRegions);
  all("[data-large]").forEach(openLarge);
  all(".cbir-grid").forEach(moveWithArrows);
})();
