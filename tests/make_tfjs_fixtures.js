// Has TensorFlow.js write fixtures/tfjs_layers, as a browser downloads it, with its own outputs as the oracle.
// It needs @tensorflow/tfjs: node tests/make_tfjs_fixtures.js
const fs = require("fs");
const path = require("path");
const tf = require("@tensorflow/tfjs");

const folder = path.join(__dirname, "fixtures", "tfjs_layers");
const write = (name, content) => fs.writeFileSync(path.join(folder, name), content);

async function main() {
  const x = tf.input({ shape: [4] });
  const chain = tf.sequential({
    layers: [tf.layers.dense({ units: 4, inputShape: [4], activation: "hardSigmoid" }), tf.layers.prelu()],
  });
  const sum = tf.layers.add().apply([x, chain.apply(chain.apply(x))]);
  const hidden = tf.layers.dense({ units: 4, activation: "gelu_new", name: "myLayer" }).apply(sum);
  const normal = tf.layers.layerNormalization().apply(hidden);
  const model = tf.model({ inputs: x, outputs: tf.layers.dense({ units: 3, activation: "softmax" }).apply(normal) });
  model.weights.forEach((weight, seed) => weight.write(tf.randomUniform(weight.shape, -1, 1, "float32", seed + 1)));
  const rows = tf.randomUniform([3, 4], -2, 2, "float32", 1);
  model.compile({ loss: "categoricalCrossentropy", optimizer: "adam" });
  await model.fit(rows, tf.eye(3), { shuffle: false, verbose: 0 });

  fs.mkdirSync(folder, { recursive: true });
  write("oracle.json", JSON.stringify({ rows: rows.arraySync(), outputs: model.predict(rows).arraySync() }));
  const save = async ({ weightData, weightSpecs, ...rest }) => {
    const weightsManifest = [{ paths: ["./my-model.weights.bin"], weights: weightSpecs }];
    write("my-model.json", JSON.stringify({ ...rest, weightsManifest }));
    write("my-model.weights.bin", Buffer.from(weightData));
  };
  await model.save(tf.io.withSaveHandler(save), { includeOptimizer: true });
}

main();
