// The ordinary words on the page that are drawn over two lines.
() => {
  const broken = new Set();
  const texts = document.createTreeWalker(document.querySelector('[data-testid="stMain"]'), NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    for (const { 0: word, index } of texts.currentNode.data.matchAll(/(?<=^|\s)[A-Za-z]{2,14}(?=[\s.,:]|$)/g)) {
      const range = new Range();
      range.setStart(texts.currentNode, index);
      range.setEnd(texts.currentNode, index + word.length);
      if (new Set([...range.getClientRects()].filter((box) => box.width).map((box) => box.top)).size > 1) broken.add(word);
    }
  }
  return [...broken];
}
