// Files and folders that a person picks or drops.
const CLUTTER = /(^|\/)(\.[^/]*|thumbs\.db|desktop\.ini|dicomdir)$|\.(txt|md|csv|json|xml|pdf|docx?|xlsx?|html?|log)$/i;
const STANDS_ALONE = /\.(png|jpe?g|bmp|tiff?|webp|gif|nii|nii\.gz)$/i;

// Pictures go one by one, so that results come early. The rest may be a DICOM series, and go by folder.
export function inBatches(files) {
  const batchOf = ({ name }, index) => (STANDS_ALONE.test(name) ? index : name.slice(0, name.lastIndexOf("/") + 1));
  return [...Map.groupBy(files, batchOf).values()];
}

async function filesBelow(entry) {
  if (entry.isFile) return [{ file: await new Promise((...done) => entry.file(...done)), name: entry.fullPath.slice(1) }];
  const reader = entry.createReader();
  const found = [];
  for (let some; (some = await new Promise((...done) => reader.readEntries(...done))).length; ) {
    for (const child of some) found.push(...(await filesBelow(child)));
  }
  return found.filter(({ name }) => !CLUTTER.test(name));
}

export function acceptFiles(button, input, zone, take) {
  button.onclick = () => input.click();
  input.onchange = () => {
    take([...input.files].map((file) => ({ file, name: file.name })));
    input.value = "";
  };
  if (!zone) return;
  zone.ondragover = () => zone.classList.add("over");
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = async ({ dataTransfer }) => {
    zone.classList.remove("over");
    const dropped = [...dataTransfer.items].filter((item) => item.kind === "file").map((item) => {
      const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
      return entry?.isDirectory ? filesBelow(entry) : [{ file, name: file.name }];
    });
    take((await Promise.all(dropped)).flat());
  };
}

// A file dropped beside a zone would otherwise replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
