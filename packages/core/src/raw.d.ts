// A file as text, as Vite and scripts/bundle.js load it.
declare module '*?raw' {
  const text: string;
  export default text;
}
