// Starts the page, or says why it cannot. It is no module, as those do not load from file://.

{
  const problem = document.getElementById("problem");
  const say = (text) => (problem.textContent = text);
  problem.classList.remove("late");
  say("");
  if (location.protocol === "file:") {
    say("Browsers do not run this page from a file. Serve its folder over HTTP, as scripts/web does.");
  } else {
    import("./page.js")
      .then((page) => page.open())
      .catch(({ message }) => {
        document.getElementById("device").textContent = "";
        say(`The page did not load: ${message.replace(/\.$/, "")}. Check that all of its files are on the server, and reload.`);
      });
  }
}
