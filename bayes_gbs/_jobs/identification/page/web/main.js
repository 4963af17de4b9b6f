// Opens the key, and lays out its page after each change.

import { App } from "./app.js";
import { unpack } from "./engine/unpack.js";
import { colophon, openAbout } from "./screens/about.js";
import { answersPanel } from "./screens/answers.js";
import { candidatesPanel, leadersStrip, openCandidates, standing } from "./screens/candidates.js";
import { button, el, fill, found } from "./screens/dom.js";
import { endingCard } from "./screens/ending.js";
import { notices } from "./screens/notices.js";
import { questionCard } from "./screens/question.js";
import { openQuestions } from "./screens/questions.js";
import { openShare } from "./screens/share.js";
import { closeSheets, countSheets } from "./screens/sheet.js";
import { ignoreSecondTaps } from "./screens/taps.js";

/** @param {App} app */
function draw(app) {
  const { question } = app;
  fill(
    found("main"),
    el(
      "div.lead",
      ...notices(app),
      leadersStrip(app),
      question === null ? endingCard(app) : questionCard(app, question),
      answersPanel(app),
    ),
    candidatesPanel(app),
  );
}

async function start() {
  const key = await unpack(found("#key").textContent);
  const app = new App(key, JSON.parse(found("#pictures").textContent));
  const sheets = { Questions: openQuestions, Candidates: openCandidates, Share: openShare, About: openAbout };
  fill(found("nav"), ...Object.entries(sheets).map(([name, open]) => button("button.tab", () => open(app), name)));
  fill(found("footer"), ...colophon(key));
  draw(app);
  ignoreSecondTaps();
  addEventListener("sheetopen", () => app.cover(countSheets()));
  addEventListener("popstate", () => closeSheets(app.arrive(countSheets())));
  app.onchange = () => {
    closeSheets();
    draw(app);
    found("#now").focus({ preventScroll: true });
    scrollTo(0, 0);
    found("#status").textContent = standing(app);
  };
}

start().catch((error) => {
  const advice = "The key could not be opened. Its file may be damaged, or this browser may be from before 2023.";
  fill(found("main"), el("p.card", { role: "alert" }, advice));
  throw error;
});
