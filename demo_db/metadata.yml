title: datasette-cbir demo
description_html: |
  <p><strong><a href="-/cbir/demo/images">Open the gallery</a></strong>, or try the
  <a href="demo#queries">example queries</a>.</p>
source: The Metropolitan Museum of Art, NASA and scikit-image
license: Public domain and CC0
plugins:
  datasette-cbir:
    sources:
      pictures: pictures
databases:
  demo:
    queries:
      similar:
        title: "cbir_similar: the index, joined to anything"
        description: Give an id, and a method such as best, look, layer1 or odh64.
        sql: |-
          select images.id, thumbnail, title, json_extract(hit.value, '$.score') as score
          from json_each(cbir_similar(
            'images', coalesce(nullif(:id, ''), 31), 12, coalesce(nullif(:method, ''), 'best')
          )) hit
          cross join images on images.id = json_extract(hit.value, '$.id')
          join images_cbir_thumbnails t on t.id = images.id
          order by hit.key
      measures:
        title: The measures, side by side
        description: Every picture against one. Intersections and cosines rise with likeness; distances fall.
        sql: |-
          select f.id, thumbnail,
            round(layer_distance(f.layer1, q.layer1), 3) as layer_distance,
            round(hist_intersect(f.odh64, q.odh64), 3) as hist_intersect,
            round(hist_cosine(f.odh64, q.odh64), 3) as hist_cosine,
            round(vector_similarity(f.look, q.look), 3) as vector_similarity,
            round(average_dist(f.average, q.average), 1) as average_dist
          from images_cbir f join images_cbir_thumbnails using (id), images_cbir q
          where q.id = coalesce(nullif(:id, ''), 31)
          order by layer_distance nulls last limit 20
      color:
        title: "color_share: how much of each picture is one color"
        description: Give a CSS name or hex digits.
        sql: |-
          select id, thumbnail, palette,
            round(color_share(palette, coalesce(nullif(:color, ''), 'teal')), 3) as share
          from images_cbir join images_cbir_thumbnails using (id)
          order by share desc limit 12
      color_among:
        title: "cbir_by_color: blue and orange, among NASA's pictures"
        sql: |-
          select images.id, thumbnail, title, json_extract(hit.value, '$.score') as score
          from json_each(cbir_by_color('images', 'steelblue,orange', 12, (
            select json_group_array(id) from images where credit like 'NASA%'
          ))) hit
          cross join images on images.id = json_extract(hit.value, '$.id')
          join images_cbir_thumbnails t on t.id = images.id
          order by hit.key
      inspect:
        title: "cbir_inspect and cbir_describe: what a feature holds"
        description: The coarse clusters of one picture, computed afresh from its thumbnail.
        sql: |-
          select json_extract(value, '$.color') as color, json_extract(value, '$.share') as share
          from images_cbir_thumbnails t,
            json_each(cbir_inspect(cbir_describe(t.thumbnail, 'layer3')), '$.clusters')
          where t.id = coalesce(nullif(:id, ''), 31)
      dominant_color:
        title: "Wan and Kuo's first example: a clear dominant color"
        description: Their skiing pictures were nearly all white. So are these drawings, and that alone finds them.
        sql: |-
          select f.id, thumbnail, f.dominant, round(f.dominant_share, 2) as share,
            round(dominant_dist(f.dominant, q.dominant), 1) as distance
          from images_cbir f join images_cbir_thumbnails using (id),
            (select * from images_cbir join images using (id) where path = 'seascape/met-15370.webp') q
          where f.dominant_share > 0.8 and dominant_dist(f.dominant, q.dominant) < 25
          order by distance
      unusual_width:
        title: "Wan and Kuo's second example: an unusual number of colors"
        description: Their stained glass had far more colors than most pictures. So does the richest picture here.
        sql: |-
          select f.id, thumbnail, f.color_width, f.layer1
          from images_cbir f join images_cbir_thumbnails using (id),
            (select max(color_width) as color_width from images_cbir) q
          where abs(f.color_width - q.color_width) < q.color_width / 2
          order by f.color_width desc
      sunset:
        title: "Wan and Kuo's third example: a sunset, from coarse to fine"
        description: A loose limit on the dominant color, then fewer candidates at each finer level.
        sql: |-
          with q as (
            select images_cbir.* from images_cbir join images using (id)
            where title = 'Landscape at Sunset'
          ), coarse as (
            select f.* from images_cbir f, q
            where f.id != q.id and dominant_dist(f.dominant, q.dominant) < 60
            order by layer_distance(f.layer3, q.layer3) limit 40
          ), medium as (
            select f.* from coarse f, q order by layer_distance(f.layer2, q.layer2) limit 19
          )
          select f.id, thumbnail, f.layer3, f.layer2, f.layer1,
            round(layer_distance(f.layer1, q.layer1), 3) as distance
          from medium f join images_cbir_thumbnails using (id), q
          order by distance limit 8
