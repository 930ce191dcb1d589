// The menu of dashboard/navigation.py. Streamlit changes page on `popstate`, as it does for the Back button.
if (!window.showPage) {
  const links = () => document.querySelectorAll(".eh-menu a");
  const markCurrent = () => links().forEach((link) => (link.ariaCurrent = link.pathname === location.pathname ? "page" : null));
  // Asking an element for its scroll position would lay out the whole page, so the events are watched.
  let scrolled = null;
  addEventListener("scroll", ({ target }) => target.matches?.("[data-testid=stMain]") && (scrolled = target), true);
  addEventListener("click", (event) => {
    const link = event.target.closest?.(".eh-menu a");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    if (link.pathname !== location.pathname) history.pushState({}, "", link.pathname + location.search);
    dispatchEvent(new PopStateEvent("popstate"));
    markCurrent();
    if (innerWidth <= 768) document.querySelector("[data-testid=stSidebarCollapseButton] button")?.click();
  });
  window.showPage = () => {
    scrolled?.scrollTo(0, 0);
    scrolled = null;
    const whenDrawn = () => (links().length ? markCurrent() : setTimeout(whenDrawn, 50));
    whenDrawn();
  };
}
