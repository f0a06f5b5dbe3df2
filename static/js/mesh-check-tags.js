document.addEventListener("mesh:chosen", (event) => {
  const list = document.getElementById("id_tags");
  list.value = `${list.value.trimEnd()}\n${event.detail.name}`;
  list.scrollTop = list.scrollHeight;
  event.target.value = "";
});
